"""The beams of a transducer's modified beam search, with each frame's step compiled."""

import numba
import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.beam import NO_SLOT, best_candidates, empty_prefixes, extended, parent_slots, whole_slots
from zipa.search.inventory import Automaton


class Beams:
    """A beam for each chunk of a batch. The chunks are ordered so that the last ones end first."""

    def __init__(self, chunks: int, frames: int, width: int, start: tuple[int, ...], automaton: Automaton) -> None:
        self._automaton = automaton
        self._sizes = np.ones(chunks, np.int64)
        self._prefixes = empty_prefixes((chunks, width))
        self._scores = np.zeros((chunks, width))
        self._contexts = np.full((chunks, width, len(start)), start, np.int64)
        self._choices = np.empty((frames, chunks, width), np.int32)
        """The candidate that each slot took at each frame."""

    def contexts(self, chunks: int) -> list[tuple[int, ...]]:
        """Of every slot of the first `chunks` beams, whether it is in use or not."""
        by_position = self._contexts[:chunks].reshape(-1, self._contexts.shape[2]).T
        return list(zip(*by_position.tolist(), strict=True))

    def advance(self, frame: int, log_probs: np.ndarray) -> None:
        """`log_probs` has a row for each of the `contexts`."""
        moves, whole = self._automaton
        _advance(
            log_probs, self._sizes, self._prefixes, self._scores, self._contexts, self._choices[frame], moves, whole
        )

    def best_paths(self, chunk: int, frames: int, nbest: int) -> list[tuple[np.ndarray, float]]:
        """An alignment (a token for each frame) of each of a chunk's best prefixes, with that prefix's score."""
        slots = whole_slots(self._prefixes[chunk, : self._sizes[chunk]], self._automaton.whole)[:nbest]
        token_count = self._automaton.moves.shape[1]
        return [
            (_trace_back(self._choices[:frames], chunk, slot, token_count), float(self._scores[chunk, slot]))
            for slot in slots
        ]


@numba.njit(cache=True, nogil=True)
def _advance(
    log_probs: np.ndarray,
    sizes: np.ndarray,
    prefixes: np.ndarray,
    scores: np.ndarray,
    contexts: np.ndarray,
    choices: np.ndarray,
    moves: np.ndarray,
    whole: np.ndarray,
) -> None:
    width, token_count = scores.shape[1], moves.shape[1]
    for chunk in range(len(log_probs) // width):
        beam = prefixes[chunk, : sizes[chunk]]
        candidates = np.empty((len(beam), token_count))
        for slot in range(len(beam)):
            score, row = scores[chunk, slot], log_probs[chunk * width + slot]
            for token in range(token_count):
                candidates[slot, token] = score + row[token]
        _merge_twins(candidates, beam)

        chosen = best_candidates(candidates, beam, moves, whole, width)
        following = extended(beam, chosen, moves)
        earlier_contexts = contexts[chunk].copy()
        sizes[chunk] = len(chosen)
        for rank, candidate in enumerate(chosen):
            slot, token = divmod(candidate, token_count)
            choices[chunk, rank] = candidate
            prefixes[chunk, rank] = following[rank]
            scores[chunk, rank] = candidates[slot, token]
            _write_context(contexts[chunk, rank], earlier_contexts[slot], token)


@numba.njit(cache=True, nogil=True)
def _merge_twins(candidates: np.ndarray, prefixes: np.ndarray) -> None:
    """A prefix and a blank make the same tokens as its parent and its last token. The better takes the sum of both."""
    for slot, parent in enumerate(parent_slots(prefixes)):
        if parent == NO_SLOT:
            continue
        token = prefixes[slot].last_token
        staying, arriving = candidates[slot, BLANK], candidates[parent, token]
        total = np.logaddexp(staying, arriving)
        candidates[slot, BLANK] = total if staying >= arriving else -np.inf
        candidates[parent, token] = -np.inf if staying >= arriving else total


@numba.njit(cache=True, nogil=True)
def _write_context(context: np.ndarray, earlier: np.ndarray, token: int) -> None:
    dropped = 0 if token == BLANK else 1
    for i in range(len(context)):
        context[i] = earlier[i + dropped] if i + dropped < len(context) else token


@numba.njit(cache=True, nogil=True)
def _trace_back(choices: np.ndarray, chunk: int, slot: int, token_count: int) -> np.ndarray:
    path = np.empty(len(choices), np.int64)
    for t in range(len(choices) - 1, -1, -1):
        slot, path[t] = divmod(choices[t, chunk, slot], token_count)
    return path
