import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zipa.data.sampler import Cursor, Sampler

LENGTHS = st.lists(st.integers(1, 100), min_size=1, max_size=60)


def sampler_for(lengths, languages=None, **options):
    languages = np.zeros(len(lengths), int) if languages is None else np.array(languages)
    return Sampler(np.arange(len(lengths)), np.array(lengths), languages, 100, seed=0, **options)


def rest_of_epoch(sampler, cursor, world_size, per_step):
    for step in sampler.steps(cursor, world_size, per_step):
        yield step
        if step.after.epoch > cursor.epoch:
            return


def rows_of(steps):
    return [row for step in steps for indices in step.batches for row in indices.rows.tolist()]


@given(LENGTHS, st.integers(1, 5), st.integers(1, 5), st.integers(0, 5))
def test_an_epoch_has_each_cut_once_even_if_the_world_size_changes(lengths, before, after, steps):
    sampler = sampler_for(lengths)
    done = list(itertools.islice(rest_of_epoch(sampler, Cursor(0, 0, before), before, before), steps))
    cursor = done[-1].after if done else Cursor(0, 0, before)
    done += rest_of_epoch(sampler, cursor, after, 2 * after) if cursor.epoch == 0 else []
    assert sorted(rows_of(done)) == list(range(len(lengths)))
    padded = [len(indices.rows) * sampler.samples[indices.rows].max() for step in done for indices in step.batches]
    assert max(padded) <= sampler.batch_samples


def test_the_hardest_batches_have_the_longest_cut_and_a_full_budget():
    sampler = sampler_for([70, 3, *[25] * 9])
    assert [sampler.samples[indices.rows].tolist() for indices in sampler.hardest()] == [[70], [25] * 4]


def test_epochs_differ_and_repeat_for_one_seed():
    def batches(epoch):
        steps = rest_of_epoch(sampler_for(range(1, 60)), Cursor(epoch, 0, 2), 2, 2)
        return [(indices.seed, indices.rows.tolist()) for step in steps for indices in step.batches]

    assert batches(0) == batches(0) and [rows for _, rows in batches(0)] != [rows for _, rows in batches(1)]
    seeds = [seed for seed, _ in batches(0) + batches(1)]
    assert len(set(seeds)) == len(seeds)


def test_resuming_plans_one_epoch_and_replays_nothing(monkeypatch):
    sampler, planned, seeded = sampler_for(np.random.default_rng(0).integers(5, 50, 1_000_000)), [], []
    epoch = Sampler.epoch
    monkeypatch.setattr(
        Sampler, "epoch", lambda self, number, group: planned.append(number) or epoch(self, number, group)
    )
    monkeypatch.setattr(Sampler, "_seed_of", lambda _, __, batch: seeded.append(batch))
    next(sampler.steps(Cursor(7, 300_000, 1), 1, 1))
    assert (planned, seeded) == ([7], [300_000])


@pytest.mark.parametrize(("temperature", "rare"), [(1, 100), (2, 250), (1e6, 500)])
def test_temperature_evens_out_languages(temperature, rare):
    rows, _ = sampler_for([10] * 1000, [0] * 900 + [1] * 100, temperature=temperature).epoch(0, 1)
    assert (len(rows), (rows >= 900).sum()) == (1000, rare)
    assert np.ptp(np.bincount(rows)[900:]) <= 1
