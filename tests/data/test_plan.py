import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zipa.data.plan import Cursor, Plan

LENGTHS = st.lists(st.integers(1, 100), min_size=1, max_size=60)


def plan_for(lengths, languages=None, **options):
    languages = np.zeros(len(lengths), int) if languages is None else np.array(languages)
    return Plan(np.arange(len(lengths)), np.array(lengths), languages, 100, seed=0, **options)


def rest_of_epoch(plan, cursor, world_size, per_step):
    for step in plan.steps(cursor, world_size, per_step):
        yield step
        if step.after.epoch > cursor.epoch:
            return


def rows_of(steps):
    return [row for step in steps for draw in step.draws for row in draw.rows.tolist()]


@given(LENGTHS, st.integers(1, 5), st.integers(1, 5), st.integers(0, 5))
def test_an_epoch_has_each_cut_once_even_if_the_world_size_changes(lengths, before, after, steps):
    plan = plan_for(lengths)
    done = list(itertools.islice(rest_of_epoch(plan, Cursor(0, 0, before), before, before), steps))
    cursor = done[-1].after if done else Cursor(0, 0, before)
    done += rest_of_epoch(plan, cursor, after, 2 * after) if cursor.epoch == 0 else []
    assert sorted(rows_of(done)) == list(range(len(lengths)))
    padded = [len(draw.rows) * plan.samples[draw.rows].max() for step in done for draw in step.draws]
    assert max(padded) <= plan.batch_samples


def test_the_hardest_batches_have_the_longest_cut_and_a_full_budget():
    plan = plan_for([70, 3, *[25] * 9])
    assert [plan.samples[draw.rows].tolist() for draw in plan.hardest()] == [[70], [25] * 4]


def test_epochs_differ_and_repeat_for_one_seed():
    def draws(epoch):
        steps = rest_of_epoch(plan_for(range(1, 60)), Cursor(epoch, 0, 2), 2, 2)
        return [(draw.seed, draw.rows.tolist()) for step in steps for draw in step.draws]

    assert draws(0) == draws(0) and [rows for _, rows in draws(0)] != [rows for _, rows in draws(1)]
    seeds = [seed for seed, _ in draws(0) + draws(1)]
    assert len(set(seeds)) == len(seeds)


def test_resuming_plans_one_epoch_and_replays_nothing(monkeypatch):
    plan, planned, seeded = plan_for(np.random.default_rng(0).integers(5, 50, 1_000_000)), [], []
    epoch = Plan.epoch
    monkeypatch.setattr(Plan, "epoch", lambda self, number, group: planned.append(number) or epoch(self, number, group))
    monkeypatch.setattr(Plan, "_seed_of", lambda _, __, batch: seeded.append(batch))
    next(plan.steps(Cursor(7, 300_000, 1), 1, 1))
    assert (planned, seeded) == ([7], [300_000])


@pytest.mark.parametrize(("temperature", "rare"), [(1, 100), (2, 250), (1e6, 500)])
def test_temperature_evens_out_languages(temperature, rare):
    rows, _ = plan_for([10] * 1000, [0] * 900 + [1] * 100, temperature=temperature).epoch(0, 1)
    assert (len(rows), (rows >= 900).sum()) == (1000, rare)
    assert np.ptp(np.bincount(rows)[900:]) <= 1
