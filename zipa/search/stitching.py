"""Joining the hypotheses of a recording's overlapping chunks, so that no token is lost or doubled."""

import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zipa.search.hypothesis import PER_TOKEN, Hypothesis

_SLACK_FRAMES = 3
"""How far apart two chunks may put the start of one phone."""
_REACH_FRAMES = 12
"""How far from its boundary a cut may be."""
_NEAREST_FIRST = np.array(sorted(range(-_REACH_FRAMES, _REACH_FRAMES + 1), key=abs))


class _Chain(NamedTuple):
    """One hypothesis from each chunk so far, as a linked list."""

    search_score: float
    last: Hypothesis
    earlier: "_Chain | None"

    def extended(self, hypothesis: Hypothesis) -> "_Chain":
        return _Chain(self.search_score + hypothesis.search_score, hypothesis, self)

    def hypotheses(self) -> list[Hypothesis]:
        backwards = []
        link: _Chain | None = self
        while link is not None:
            backwards.append(link.last)
            link = link.earlier
        return backwards[::-1]


class _Phones(NamedTuple):
    """Where the phones of a hypothesis begin."""

    first_tokens: np.ndarray
    frames: np.ndarray
    positions: np.ndarray
    """Among the tokens. One more entry marks the end."""

    @classmethod
    def of(cls, hypothesis: Hypothesis, begins_phone: np.ndarray) -> "_Phones":
        positions = np.flatnonzero(begins_phone[hypothesis.token_ids])
        with_end = np.append(positions, len(hypothesis.token_ids))
        return cls(hypothesis.token_ids[positions], hypothesis.first_frames[positions], with_end)

    def position_at(self, frame: int) -> int:
        """The number of tokens before the first phone that begins at or after `frame`."""
        return int(self.positions[np.searchsorted(self.frames, frame)])


class _Cut(NamedTuple):
    end: int
    """How many tokens of the earlier chunk come before the cut."""
    start: int
    """The first token of the later chunk that comes after it."""


def stitch(
    chunks: Sequence[Sequence[Hypothesis]], boundaries: Sequence[int], begins_phone: np.ndarray
) -> list[Hypothesis]:
    """The best ways to take one hypothesis from each chunk, as many as any chunk has.

    Args:
        chunks: Each one's hypotheses, best first, with frames counted from the start of the recording.
        boundaries: The frames at which one chunk gives way to the next.
        begins_phone: Whether each token begins a phone.
    """
    if not boundaries:
        return list(chunks[0])
    by_tokens: dict[bytes, Hypothesis] = {}
    for chain in _best_chains(chunks):
        whole = _spliced(chain, boundaries, begins_phone)
        by_tokens.setdefault(whole.token_ids.tobytes(), whole)
    return list(by_tokens.values())


def _best_chains(chunks: Sequence[Sequence[Hypothesis]]) -> list[_Chain]:
    count = max(map(len, chunks))
    chains = [_Chain(hypothesis.search_score, hypothesis, None) for hypothesis in chunks[0]]
    for hypotheses in chunks[1:]:
        # The i-th chain with the j-th hypothesis, counting from 1, is behind i × j - 1 other pairs.
        longer = (chain.extended(last) for i, chain in enumerate(chains, 1) for last in hypotheses[: count // i])
        chains = heapq.nlargest(count, longer, key=lambda chain: chain.search_score)
    return chains


def _spliced(chain: _Chain, boundaries: Sequence[int], begins_phone: np.ndarray) -> Hypothesis:
    parts = chain.hypotheses()
    neighbours = itertools.pairwise(_Phones.of(part, begins_phone) for part in parts)
    cuts = [_cut(before, after, boundary) for (before, after), boundary in zip(neighbours, boundaries, strict=True)]
    starts = [0, *(cut.start for cut in cuts)]
    ends = [*(cut.end for cut in cuts), None]

    def joined(field: str) -> np.ndarray:
        kept = [getattr(part, field)[start:end] for part, start, end in zip(parts, starts, ends, strict=True)]
        return np.concatenate(kept)

    arrays = {field: joined(field) for field in PER_TOKEN}
    return Hypothesis(**arrays, score=sum(part.score for part in parts), search_score=chain.search_score)


def _cut(before: _Phones, after: _Phones, boundary: int) -> _Cut:
    """Two chunks may put one phone on different sides of their boundary, so the cut avoids such a place if it can."""
    frame = _nearest_clear_frame(np.concatenate([before.frames, after.frames]), boundary)
    if frame is not None:
        return _cut_at(before, after, frame)
    return _cut_at_shared_phone(before, after, boundary) or _cut_at(before, after, boundary)


def _cut_at(before: _Phones, after: _Phones, frame: int) -> _Cut:
    return _Cut(before.position_at(frame), after.position_at(frame))


def _nearest_clear_frame(phone_starts: np.ndarray, boundary: int) -> int | None:
    """A frame near the boundary that no phone starts close to."""
    frames = boundary + _NEAREST_FIRST
    distances = abs(frames[:, None] - 0.5 - phone_starts)  # a cut lies between a frame and the one before
    clear = frames[(distances > _SLACK_FRAMES).all(1)]
    return int(clear[0]) if len(clear) else None


def _cut_at_shared_phone(before: _Phones, after: _Phones, boundary: int) -> _Cut | None:
    """Before a phone that both chunks have: the one on whose time they agree best, then the nearest."""
    from_boundary = abs(before.frames - boundary)
    apart = abs(before.frames[:, None] - after.frames)
    same_token = before.first_tokens[:, None] == after.first_tokens
    shared = same_token & (apart <= _SLACK_FRAMES) & (from_boundary <= _REACH_FRAMES)[:, None]
    if not shared.any():
        return None
    i, j = min(np.argwhere(shared).tolist(), key=lambda pair: (apart[*pair], from_boundary[pair[0]]))
    return _Cut(int(before.positions[i]), int(after.positions[j]))
