import itertools
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from zipa.data.sampler import Cursor, Hardware, OldPlace, Sampler

LENGTHS = st.lists(st.integers(1, 150), min_size=1, max_size=60)
HARDWARE = st.builds(Hardware, st.integers(1, 12), st.integers(5, 200))


def sampler_for(lengths, languages=None, batch=100, **options):
    languages = np.zeros(len(lengths), int) if languages is None else np.array(languages)
    return Sampler(np.arange(len(lengths)), np.array(lengths), languages, batch, seed=0, **options)


def rest_of_epoch(sampler, cursor):
    for step in sampler.steps(cursor):
        yield step
        if step.after.epoch > cursor.epoch:
            return


def rows_of(parts):
    return [row for part in parts for row in part.rows.tolist()]


def padded(sampler, part):
    return len(part.rows) * sampler.samples[part.rows].max(initial=0)


@given(LENGTHS, st.integers(0, 5))
def test_an_epoch_has_each_cut_once_wherever_it_is_resumed(lengths, interrupted_after):
    sampler = sampler_for(lengths)
    steps = list(rest_of_epoch(sampler, Cursor()))
    assert sorted(rows_of(steps)) == list(range(len(lengths)))
    assert all(padded(sampler, step) <= 100 or len(step.rows) == 1 for step in steps)
    if later := steps[interrupted_after + 1 :]:
        assert rows_of(rest_of_epoch(sampler, steps[interrupted_after].after)) == rows_of(later)


@given(LENGTHS, HARDWARE)
def test_ranks_share_a_step_evenly_in_passes_that_fit(lengths, hardware):
    sampler = sampler_for(lengths)
    for step in rest_of_epoch(sampler, Cursor()):
        by_rank = [hardware.passes(step, rank) for rank in range(hardware.ranks)]
        passes = list(itertools.chain(*by_rank))
        assert sorted(rows_of(passes)) == sorted(step.rows) and np.ptp([len(rows_of(own)) for own in by_rank]) <= 1
        assert all(padded(sampler, part) <= hardware.pass_samples or len(part.rows) == 1 for part in passes)
        assert len({part.seed for part in passes}) == len(passes)
        (whole,) = Hardware(1, 100).passes(step, 0)
        assert (rows_of([whole]), whole.seed) == (rows_of([step]), step.seed)


def test_each_length_comes_with_a_steady_number_of_rows():
    sampler, hardware = (
        sampler_for(np.random.default_rng(0).integers(100, 2400, 50_000), batch=50_000),
        Hardware(8, 4e3),
    )
    counts = defaultdict(set)
    for step in rest_of_epoch(sampler, Cursor()):
        counts[step.width].update(len(part.rows) for rank in range(8) for part in hardware.passes(step, rank))
    del counts[min(counts)]  # which has the epoch's remainder
    assert len(counts) < 36 and all(len(own) <= 3 for own in counts.values())


def test_the_hardest_passes_have_the_longest_cut_and_the_most_audio_that_a_rank_gets():
    sampler = sampler_for([70, 3, *[25] * 9])
    for hardware, lengths in [(Hardware(1, 100), [[70], [25] * 4]), (Hardware(2, 100), [[70]])]:
        assert [sampler.samples[part.rows].tolist() for part in sampler.hardest(hardware)] == lengths


@given(LENGTHS, HARDWARE)
def test_no_pass_is_harder_than_the_hardest(lengths, hardware):
    sampler = sampler_for(lengths)
    hardest = sampler.hardest(hardware)
    passes = [part for step in rest_of_epoch(sampler, Cursor()) for part in hardware.passes(step, 0)]
    assert sampler.samples[hardest[0].rows].max() == max(lengths)
    assert padded(sampler, hardest[-1]) >= max(padded(sampler, part) for part in passes)


@given(LENGTHS, st.integers(1, 4), st.sampled_from([40, 100, 150]), st.integers(1, 9))
def test_an_epoch_that_an_old_release_began_ends_with_the_cuts_that_it_had_left(lengths, ranks, pass_samples, done):
    sampler = sampler_for([30, *lengths])
    old = replace(sampler, rows=np.flatnonzero(sampler.samples <= pass_samples), batch_samples=pass_samples)
    rows, spans = old.epoch(0, ranks)
    assume(done < len(spans))
    seen = [row for start, end, _ in spans[:done] for row in rows[start:end]]
    first = next(sampler.steps(Cursor(0, 0, OldPlace(pass_samples, ranks, done))))
    later = [] if first.after.epoch else rest_of_epoch(sampler, first.after)
    assert sorted(seen + rows_of([first, *later])) == list(range(len(lengths) + 1))


def test_epochs_differ_and_repeat_for_one_seed():
    def batches(epoch):
        return [(step.seed, step.rows.tolist()) for step in rest_of_epoch(sampler_for(range(1, 60)), Cursor(epoch))]

    assert batches(0) == batches(0) and [rows for _, rows in batches(0)] != [rows for _, rows in batches(1)]
    seeds = [seed for seed, _ in batches(0) + batches(1)]
    assert len(set(seeds)) == len(seeds)


def test_resuming_plans_one_epoch_and_replays_nothing(monkeypatch):
    sampler, planned, seeded = sampler_for(np.random.default_rng(0).integers(5, 50, 1_000_000)), [], []
    epoch = Sampler.epoch
    monkeypatch.setattr(Sampler, "epoch", lambda self, number: planned.append(number) or epoch(self, number))
    monkeypatch.setattr(Sampler, "_seed_of", lambda _, __, step: seeded.append(step))
    next(sampler.steps(Cursor(7, 300_000)))
    assert (planned, seeded) == ([7], [300_000])


@pytest.mark.parametrize(("temperature", "rare"), [(1, 100), (2, 250), (1e6, 500)])
def test_temperature_evens_out_languages(temperature, rare):
    rows, _ = sampler_for([10] * 1000, [0] * 900 + [1] * 100, temperature=temperature).epoch(0)
    assert (len(rows), (rows >= 900).sum()) == (1000, rare)
    assert np.ptp(np.bincount(rows)[900:]) <= 1
