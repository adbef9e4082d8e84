"""Forced alignment and stitching, on made-up scores."""

import itertools

import numpy as np
import pytest

from zipa.search import forced, stitching
from zipa.search.hypothesis import Hypothesis


@pytest.mark.parametrize("label", [[1], [1, 1], [2, 1, 2], [1, 1, 1, 2], [1, 1, 1, 1]])
def test_the_forced_path_is_the_best_of_all(label, monkeypatch):
    monkeypatch.setattr(forced, "_STRETCH", 2)
    scores = -np.random.default_rng(len(label)).random((6, 3), np.float32)
    paths = [p for p in itertools.product(range(3), repeat=6) if [t for t, _ in itertools.groupby(p) if t] == label]
    found = forced.forced_path(scores, np.array(label))
    if paths:
        assert tuple(np.append(label, 0)[found]) == max(paths, key=lambda path: scores[range(6), path].sum())
    else:
        assert found is None


def test_the_band_follows_a_long_label(monkeypatch):
    monkeypatch.setattr(forced, "_BAND", 256)
    monkeypatch.setattr(forced, "_STRETCH", 50)
    random = np.random.default_rng(0)
    label, frames = random.integers(1, 9, 2000), np.cumsum(random.integers(2, 7, 2000))
    scores = np.full((frames[-1] + 9, 9), -6, np.float32)
    scores[:, 0], scores[frames, 0], scores[frames, label] = 0, -6, 0
    assert np.array_equal(np.flatnonzero(forced.forced_path(scores, label) >= 0), frames)


def found(tokens, frames, score=0.0):
    return Hypothesis.of(np.array(tokens), np.array(frames), np.array(frames), np.zeros((len(tokens), 40)), score)


@pytest.mark.parametrize("shift", [-2, -1, 0, 1, 2])
@pytest.mark.parametrize("gap", [4, 5, 9])
def test_a_phone_at_a_boundary_is_neither_lost_nor_doubled(shift, gap):
    tokens, frames = np.arange(1, 22), 100 + gap * np.arange(-10, 11)
    for boundary in range(98, 103):
        chunks = [found(tokens[:17], frames[:17])], [found(tokens[4:], frames[4:] + shift)]
        (joined,) = stitching.stitch(chunks, [boundary], np.ones(40, bool))
        assert np.array_equal(joined.token_ids, tokens)


def test_the_best_combinations_of_chunks():
    chunks = [found([1], [5], -1), found([2], [5], -5)], [found([3], [90], -1), found([4], [90], -2)]
    assert [(list(h.token_ids), h.score) for h in stitching.stitch(chunks, [50], np.ones(40, bool))] == [
        ([1, 3], -2),
        ([1, 4], -3),
    ]


def test_stitching_ranks_with_the_penalty_and_reports_without_it():
    first = [found([1], [5], -3)._replace(score=-2.5), found([2], [5], -4)._replace(score=-1)]
    second = [found([3], [90], -2)._replace(score=-1)]
    stitched = stitching.stitch([first, second], [50], np.ones(40, bool))
    assert [(list(h.token_ids), h.score, h.search_score) for h in stitched] == [([1, 3], -3.5, -5), ([2, 3], -2, -6)]


def test_stitching_finds_the_best_of_all_combinations():
    scores = -np.sort(np.random.default_rng(0).random((3, 12)))
    chunks = [[found([j], [100 * i + 50], score) for j, score in enumerate(own)] for i, own in enumerate(scores)]
    best = sorted(map(sum, itertools.product(*scores)), reverse=True)[:12]
    assert [h.score for h in stitching.stitch(chunks, [100, 200], np.ones(40, bool))] == pytest.approx(best)
