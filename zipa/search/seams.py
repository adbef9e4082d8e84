"""Joining what was found in the overlapping pieces of a recording, so that no token is lost or doubled."""

import heapq
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from zipa.search.hypothesis import Hypothesis

_SLACK_FRAMES, _REACH_FRAMES = 3, 12


def join(pieces: Sequence[Sequence[Hypothesis]], seams: Sequence[int], opens: np.ndarray) -> list[Hypothesis]:
    """The best ways to take one hypothesis from each piece, as many as any piece has.

    Args:
        pieces: Each one's hypotheses, best first, with frames counted from the start of the recording.
        seams: The frames at which one piece gives way to the next.
        opens: Whether each token begins a phone.
    """
    if not seams:
        return list(pieces[0])
    count = max(map(len, pieces))
    chains: list[tuple[float, Any]] = [(0.0, None)]
    for hypotheses in pieces:
        longer = ((score + last.score, (chain, last)) for score, chain in chains for last in hypotheses)
        chains = heapq.nlargest(count, longer, key=lambda entry: entry[0])
    distinct: dict[bytes, Hypothesis] = {}
    for score, chain in chains:
        chosen = []
        while chain:
            chain, last = chain
            chosen.append(last)
        whole = _spliced(chosen[::-1], seams, opens)._replace(score=score)
        distinct.setdefault(whole.token_ids.tobytes(), whole)
    return list(distinct.values())


def _spliced(parts: list[Hypothesis], seams: Sequence[int], opens: np.ndarray) -> Hypothesis:
    cuts = [_cut(*pair, seam, opens) for pair, seam in zip(itertools.pairwise(parts), seams, strict=True)]
    kept = zip(parts, [0, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), None], strict=True)
    columns = zip(*([column[start:end] for column in part[:-1]] for part, start, end in kept), strict=True)
    return Hypothesis._make([*map(np.concatenate, columns), 0.0])


def _cut(before: Hypothesis, after: Hypothesis, seam: int, opens: np.ndarray) -> tuple[int, int]:
    """How many tokens to keep of the earlier piece, and to skip of the later one.

    The two may put one phone on different sides of the seam. So the cut is at the nearest frame that is well clear of
    every phone's start in both, or else at the nearest phone on which they agree.
    """
    starts = [np.flatnonzero(opens[side.token_ids]) for side in (before, after)]
    ours, theirs = before.first_frames[starts[0]], after.first_frames[starts[1]]
    near = seam + np.array(sorted(range(-_REACH_FRAMES, _REACH_FRAMES + 1), key=abs))
    clear = near[(abs(near[:, None] - 0.5 - np.concatenate([ours, theirs])) > _SLACK_FRAMES).all(1)]
    apart = abs(ours[:, None] - theirs)
    agreed = before.token_ids[starts[0], None] == after.token_ids[starts[1]]
    pairs = np.argwhere(agreed & (apart <= _SLACK_FRAMES) & (abs(ours - seam) <= _REACH_FRAMES)[:, None])
    if len(pairs) and not len(clear):
        i, j = min(pairs.tolist(), key=lambda pair: (apart[*pair], abs(ours[pair[0]] - seam)))
    else:
        i, j = (int(np.searchsorted(frames, clear[0] if len(clear) else seam)) for frames in (ours, theirs))
    return np.append(starts[0], len(before.token_ids))[i], np.append(starts[1], len(after.token_ids))[j]
