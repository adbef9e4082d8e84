"""Minimum Bayes risk (MBR) decoding for CTC: the transcript with the least expected feature distance.

Paths are drawn from the model's posteriors and cut into short stretches. In each, the search starts from the draw that
is nearest to the others, and edits it for as long as that brings it nearer. The result is then aligned with the frames.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from zipa.ipa.normalise import CAN_BE_PRENASALISED, PRENASALS, segment
from zipa.ipa.symbols import LETTERS, MARKS, TIE
from zipa.ipa.tokens import BLANK, TokenList
from zipa.search.ctc import collapse, penalised
from zipa.search.draws import draw_paths, stretches
from zipa.search.hypothesis import NO_HYPOTHESIS, Hypothesis
from zipa.search.inventory import inventory_spellings
from zipa.search.nearest import Phones, nearest_transcript
from zipa.search.text_paths import TextAligner

DRAWS = 64
TEMPERATURE = 1.0
_MOST_CHOICES = 48
"""Without an inventory, a stretch is written in this many of the phones that were drawn most often in it."""
_STRAY_MARKS = re.compile(f"^(?:(?![{PRENASALS}][{CAN_BE_PRENASALISED}])[{MARKS}])+|{TIE}(?=[{MARKS}]*$)")
"""Marks before the first phone, and a tie after the last."""


def mbr_token_ids(
    log_probs: np.ndarray,
    tokens: TokenList | Sequence[str],
    *,
    inventory: Iterable[str] | None = None,
    blank_penalty: float = 0.0,
    draws: int = DRAWS,
    temperature: float = TEMPERATURE,
) -> list[int]:
    """The token ids of the transcript with the least expected feature distance. Every call gives the same.

        ids = mbr_token_ids(log_probs, tokens)
        text = "".join(tokens.spellings[i] for i in ids)

    Args:
        log_probs: CTC's output for one utterance, (frame, token), without padding.
        tokens: The model's `TokenList`, or its symbols by id. Id 0 is the blank.
        inventory: The only phones that may be written. What the model hears outside it becomes the nearest of them.
        blank_penalty: Taken from the blank's log probability before drawing. Above 0, more phones are written.
        draws: How many paths stand for the model's distribution. Time grows in proportion.
        temperature: Divides the log probabilities, after the penalty. Above 1, more phones are written.
    """
    symbols = tokens.symbols if isinstance(tokens, TokenList) else tuple(tokens)
    search = _kept_search(symbols, None if inventory is None else tuple(inventory), draws, temperature)
    return search(np.asarray(log_probs, np.float32), blank_penalty).token_ids.tolist()


class MbrSearch:
    """`mbr_token_ids` explains the arguments. Several threads may use one at once."""

    def __init__(
        self,
        tokens: TokenList,
        inventory: Iterable[str] | None = None,
        draws: int = DRAWS,
        temperature: float = TEMPERATURE,
    ) -> None:
        if draws < 1 or not temperature > 0:
            raise ValueError("the number of draws and the temperature must be above 0")
        self._draws, self._temperature = draws, temperature
        self._spellings = tokens.spellings
        self._aligner = TextAligner(tokens)
        self._can_spell = lru_cache(1 << 14)(self._aligner.can_spell)
        self._listed = None if inventory is None else inventory_spellings(inventory, tokens)
        self._phone_counts = np.array([len(_phones_of(spelling)) for spelling in tokens.spellings], np.int32)
        self._is_spoken = np.array([bool(spelling) for spelling in tokens.spellings])
        self._joins_last = np.array([spelling.startswith(tuple(MARKS)) for spelling in tokens.spellings])
        self._joins_next = np.array([spelling.endswith((TIE, *PRENASALS)) for spelling in tokens.spellings])

    def __call__(self, log_probs: np.ndarray, blank_penalty: float = 0.0) -> Hypothesis:
        """Its score is the log probability of its best alignment, without the penalty."""
        if log_probs.ndim != 2 or log_probs.shape[1] != len(self._spellings):
            raise ValueError(f"expected log probabilities of (frames, {len(self._spellings)}), not {log_probs.shape}")
        if not len(log_probs):
            return NO_HYPOTHESIS
        scores = penalised(log_probs, blank_penalty)
        paths = draw_paths(scores / self._temperature, self._draws)
        path = np.full(len(log_probs), BLANK)
        for frames in stretches(paths, self._phone_counts, self._between_phones(scores.argmax(1))):
            phones = self._transcript(paths[:, frames])
            previous = int(path[frames.start - 1]) if frames.start else BLANK
            path[frames] = self._aligned(log_probs[frames], phones, previous)
        return collapse(path, log_probs, float(log_probs[np.arange(len(path)), path].sum()))

    def _between_phones(self, path: np.ndarray) -> np.ndarray:
        """For each frame, whether no phone of this path lies on both sides of its start."""
        frames = np.flatnonzero(self._is_spoken[path])
        spoken = np.concatenate([[BLANK], path[frames], [BLANK]])
        passed = np.searchsorted(frames, np.arange(len(path)))
        is_held = self._is_spoken[path] & (np.diff(path, prepend=-1) == 0)
        return ~(is_held | self._joins_next[spoken[passed]] | self._joins_last[spoken[passed + 1]])

    def _transcript(self, paths: np.ndarray) -> list[str]:
        """The phones of one stretch."""
        is_written = self._is_spoken[paths] & (np.diff(paths, prepend=-1) != 0)
        pieces = list(map(self._spellings.__getitem__, paths[is_written].tolist()))
        bounds = itertools.pairwise([0, *is_written.sum(1).cumsum().tolist()])
        draws: Counter[Phones] = Counter()
        for text, count in Counter("".join(pieces[start:end]) for start, end in bounds).items():
            draws[_phones_of(text)] += count
        choices = self._choices(draws, pieces) if self._listed is None else self._listed
        return nearest_transcript(draws, choices)

    def _choices(self, draws: Counter[Phones], pieces: list[str]) -> list[str]:
        drawn = Counter(itertools.chain.from_iterable(draws.elements()))
        common = [phone for phone, _ in drawn.most_common(_MOST_CHOICES)]
        choices = list(filter(self._can_spell, common))
        if len(choices) < len(common):  # these tokens write some phones only together with others
            choices += [piece for piece, _ in Counter(pieces).most_common(_MOST_CHOICES) if piece[0] in LETTERS]
        return list(dict.fromkeys(choices))

    def _aligned(self, log_probs: np.ndarray, phones: list[str], previous: int) -> np.ndarray:
        """Where nearly every frame has a token, there may be too few frames. The last phones are then left out."""
        while (path := self._aligner.best_path(log_probs, "".join(phones), previous)) is None:
            phones = phones[:-1]
        return path


def _phones_of(text: str) -> Phones:
    return tuple(segment(_STRAY_MARKS.sub("", text)))


@lru_cache(maxsize=8)
def _kept_search(symbols: Sequence[str], inventory: Phones | None, draws: int, temperature: float) -> MbrSearch:
    return MbrSearch(TokenList(symbols), inventory, draws, temperature)
