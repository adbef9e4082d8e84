"""Transducer searches that write at most one token a frame (Kang et al., arXiv 2211.00484).

A chunk is its encoder frames, (time, dim), already projected for the joiner. A call to the model costs as much as many
rows do, so chunks are searched side by side and share their calls.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from zipa.ipa.tokens import BLANK
from zipa.search.ctc import penalised
from zipa.search.hypothesis import NO_HYPOTHESIS, Hypothesis
from zipa.search.inventory import Automaton

Context = tuple[int, ...]
"""The latest tokens, oldest first."""

_BEFORE_START = -1
"""Stands in a context for the time before the chunk began."""
_MOST_CACHED = 1 << 14
"""Enough for every pair of ZIPA's tokens, in 33 MB."""
_ROWS_AT_ONCE = 1024
_GREEDY_CHUNKS_AT_ONCE = 64
_FRAMES_AHEAD_ALONE, _FRAMES_AHEAD_TOGETHER = 8, 6
_FRAMES_GUESSED = 256
_MOST_CHUNKS_GUESSED = 8
"""More chunks than this share the decoder's calls well enough without guessing."""
_REACH_TOKENS = 4
"""How far an alignment may be ahead of a hypothesis's own, or behind it, and still count in its score."""


class TransducerHead(Protocol):
    """What a search needs of a transducer.

    Results are kept, so each must be a new array. Each of its rows must depend on that row of the arguments alone.
    """

    @property
    def context(self) -> int:
        """How many earlier tokens the decoder sees."""

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        """From int64 (n, context) to the decoder's input to the joiner, float32 (n, dim)."""

    def join(self, from_encoder: np.ndarray, from_decoder: np.ndarray) -> np.ndarray:
        """From two arrays of (n, dim) to logits, float32 (n, tokens)."""


class CachedHead:
    """A head that runs its decoder once for each context. Several threads may use one at once."""

    def __init__(self, head: TransducerHead) -> None:
        self._head = head
        self._predictions: dict[Context, np.ndarray] = {}
        self.join = head.join
        self.start: Context = (*[_BEFORE_START] * (head.context - 1), BLANK)

    def __contains__(self, context: Context) -> bool:
        return context in self._predictions

    def predict(self, contexts: Sequence[Context]) -> np.ndarray:
        if len(self._predictions) > _MOST_CACHED:
            self._predictions = {}  # not cleared: another thread may be reading it
        known = self._predictions
        new = {context: None for context in contexts if context not in known}
        if new:
            known.update(zip(new, self._head.predict(np.array(list(new), np.int64)), strict=True))
        return np.array([known[context] for context in contexts])

    def logits(self, from_encoder: np.ndarray, contexts: Sequence[Context]) -> np.ndarray:
        return self.join(from_encoder, self.predict(contexts))


def _contexts_along(first: Context, token_ids: np.ndarray) -> list[Context]:
    """The context before each token, and after the last."""
    history = (*first, *token_ids.tolist())
    return [history[i : i + len(first)] for i in range(len(token_ids) + 1)]


class _GreedyChunk:
    """How far greedy search has come in one chunk."""

    def __init__(self, frames: np.ndarray, context: Context) -> None:
        self.frames = frames
        self.context = context
        self.position = 0
        """The next frame."""
        self._guessed_until = 1  # the context at the start is too unlike the others to guess with
        self._path: list[int] = []
        self._logits: list[np.ndarray] = []

    def next_frames(self, count: int) -> np.ndarray:
        return self.frames[self.position : self.position + count]

    def advance(self, logits: np.ndarray, tokens: list[int]) -> None:
        """Take the best tokens of the next frames, up to the first that is not blank and so changes the context."""
        taken = len(tokens)
        for i, token in enumerate(tokens):
            if token != BLANK:
                self.context = (*self.context[1:], token)
                taken = i + 1
                break
        self.position += taken
        self._path += tokens[:taken]
        self._logits.append(logits[:taken])

    def prefetch(self, head: CachedHead) -> None:
        """If the decoder has to be run, run it in one more call for the contexts that seem to be coming.

        They are guessed by joining the next frames with the present context. A wrong guess only wastes a row.
        """
        if self.position < self._guessed_until or self.context in head:
            return
        frames = self.next_frames(_FRAMES_GUESSED)
        self._guessed_until = self.position + len(frames)
        best = head.join(frames, head.predict([self.context]).repeat(len(frames), 0)).argmax(1)
        # A token can linger for several frames when the context does not show that it was written.
        is_new = (best != BLANK) & (best != np.append(self.context[-1], best[:-1]))
        head.predict(_contexts_along(self.context, best[is_new]))

    def hypothesis(self, blank_penalty: float) -> Hypothesis:
        path = np.array(self._path)
        log_probs = _log_softmax(np.concatenate(self._logits))
        at = np.flatnonzero(path != BLANK)
        score = float(log_probs[np.arange(len(path)), path].sum()) - blank_penalty * (len(path) - len(at))
        return Hypothesis.of(path[at], at, at, log_probs[at], score)


def greedy_search(head: CachedHead, chunks: Sequence[np.ndarray], blank_penalty: float = 0.0) -> list[Hypothesis]:
    """Most frames are blank and leave the context as it is, so several frames are joined with it at once."""
    found = []
    for first in range(0, len(chunks), _GREEDY_CHUNKS_AT_ONCE):
        batch = [_GreedyChunk(frames, head.start) for frames in chunks[first : first + _GREEDY_CHUNKS_AT_ONCE]]
        active = batch
        while len(active) > 1:
            _step_together(head, active, blank_penalty)
            active = [chunk for chunk in active if chunk.position < len(chunk.frames)]
        if active:
            _finish_alone(head, active[0], blank_penalty)
        found += [chunk.hypothesis(blank_penalty) for chunk in batch]
    return found


def _step_together(head: CachedHead, chunks: list[_GreedyChunk], blank_penalty: float) -> None:
    if len(chunks) <= _MOST_CHUNKS_GUESSED:
        for chunk in chunks:
            chunk.prefetch(head)
    windows = [chunk.next_frames(_FRAMES_AHEAD_TOGETHER) for chunk in chunks]
    sizes = list(map(len, windows))
    from_decoder = head.predict([chunk.context for chunk in chunks])
    logits = head.join(np.concatenate(windows), from_decoder.repeat(sizes, 0))
    tokens = penalised(logits, blank_penalty).argmax(1).tolist()
    start = 0
    for chunk, size in zip(chunks, sizes, strict=True):
        chunk.advance(logits[start : start + size], tokens[start : start + size])
        start += size


def _finish_alone(head: CachedHead, chunk: _GreedyChunk, blank_penalty: float) -> None:
    """The same steps, without the cost of gathering several chunks' rows."""
    while len(window := chunk.next_frames(_FRAMES_AHEAD_ALONE)):
        chunk.prefetch(head)
        logits = head.join(window, head.predict([chunk.context]).repeat(len(window), 0))
        chunk.advance(logits, penalised(logits, blank_penalty).argmax(1).tolist())


def beam_search(
    head: CachedHead,
    chunks: Sequence[np.ndarray],
    automaton: Automaton,
    width: int,
    nbest: int = 1,
    blank_penalty: float = 0.0,
) -> list[list[Hypothesis]]:
    """Modified beam search. Returns each chunk's best hypotheses, best first."""
    from zipa.search.transducer_beam import Beams  # greedy search should not have to wait for numba

    longest_first = sorted(range(len(chunks)), key=lambda i: -len(chunks[i]))
    batch_size = max(_ROWS_AT_ONCE // width, 1)
    found: dict[int, list[Hypothesis]] = {}
    for first in range(0, len(chunks), batch_size):
        batch = longest_first[first : first + batch_size]
        active = [chunks[i] for i in batch]
        beams = Beams(len(active), len(active[0]), width, head.start, automaton)
        for t in range(len(active[0])):
            while len(active[-1]) <= t:
                active.pop()
            from_encoder = np.array([frames[t] for frames in active]).repeat(width, 0)
            log_probs = _log_softmax(head.logits(from_encoder, beams.contexts(len(active))))
            beams.advance(t, penalised(log_probs, blank_penalty))
        for place, i in enumerate(batch):
            paths = beams.best_paths(place, len(chunks[i]), nbest)
            found[i] = [_hypothesis(head, chunks[i], path, score) for path, score in paths]
    return [found[i] for i in range(len(chunks))]


def _hypothesis(head: CachedHead, frames: np.ndarray, path: np.ndarray, score: float) -> Hypothesis:
    at = np.flatnonzero(path != BLANK)
    if not len(at):
        return NO_HYPOTHESIS._replace(score=score, search_score=score)
    logits = head.logits(frames[at], _contexts_along(head.start, path[at])[:-1])
    return Hypothesis.of(path[at], at, at, _log_softmax(logits), score)


def sequence_score(head: CachedHead, frames: np.ndarray, hypothesis: Hypothesis, combine: np.ufunc) -> float:
    """The log probability of a hypothesis's tokens, over the alignments that stay near its own.

    `combine` is `np.logaddexp` for their sum, or `np.maximum` for the best of them.
    """
    contexts = _contexts_along(head.start, hypothesis.token_ids)
    next_tokens = np.append(hypothesis.token_ids, BLANK)
    # A state is a number of tokens written. Each frame has a band of them, around the hypothesis's own.
    band_size = min(2 * _REACH_TOKENS + 1, len(contexts))
    own_states = np.searchsorted(hypothesis.first_frames, np.arange(len(frames)))
    lowest_states = np.clip(own_states - _REACH_TOKENS, 0, len(contexts) - band_size)

    scores = np.full(len(contexts) + 1, -np.inf)
    scores[0] = 0.0
    frames_at_once = _ROWS_AT_ONCE // band_size
    for first in range(0, len(frames), frames_at_once):
        block = slice(first, first + frames_at_once)
        states = (lowest_states[block, None] + np.arange(band_size)).ravel()
        logits = head.logits(frames[block].repeat(band_size, 0), [contexts[state] for state in states.tolist()])
        log_probs = _log_softmax(logits)
        waiting = log_probs[:, BLANK].reshape(-1, band_size)
        writing = log_probs[np.arange(len(states)), next_tokens[states]].reshape(-1, band_size)
        for t, low in enumerate(lowest_states[block].tolist()):
            band, above = scores[low : low + band_size], scores[low + 1 : low + 1 + band_size]
            written = band + writing[t]
            band += waiting[t]
            above[-1] = -np.inf
            combine(above, written, out=above)
    return float(scores[len(hypothesis.token_ids)])


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(1, keepdims=True))
    return shifted
