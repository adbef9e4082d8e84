import itertools
import time

import numpy as np
import pytest
from synthetic import random_model

import zipa
from zipa.backends.pytorch import TorchBackend
from zipa.errors import AudioError
from zipa.inference.pipeline import Request, run_pipeline
from zipa.models.store import save_model


def backend_with(lanes):
    backend = TorchBackend(random_model(), "cpu")
    backend.batching = backend.batching._replace(lanes=lanes)
    return backend


def blocks(seconds, fails=False):
    yield from (np.zeros(16_000, np.float32) for _ in range(seconds))
    if fails:
        raise AudioError("damaged")


@pytest.mark.parametrize("lanes", [1, 3])
def test_results_keep_their_keys_and_order_whatever_fails_or_is_slow(lanes):
    lengths = np.random.default_rng(0).choice([0, 1, 3, 45, 130], 60).tolist()

    def process(batch):
        time.sleep(0.002 * (len(batch.waveforms) % 3))
        return list(map(len, batch.waveforms))

    requests = (Request(key, blocks(seconds, fails=key % 7 == 3)) for key, seconds in enumerate(lengths))
    found = list(run_pipeline([backend_with(lanes)], requests, process))
    assert [key for key, _ in found] == list(range(60))
    for key, parts in found:
        if key % 7 == 3:
            assert isinstance(parts, AudioError)
        else:
            assert sum(span.end - span.start for span, _ in parts) == 16_000 * lengths[key]
            assert (parts[-1].result or 0) == parts[-1].span.end - parts[-1].span.origin


def test_an_endless_stream_is_read_only_a_little_ahead():
    keys = itertools.count()
    results = run_pipeline([backend_with(2)], (Request(key, blocks(10)) for key in keys), lambda batch: batch.waveforms)
    assert [key for key, _ in itertools.islice(results, 5)] == [0, 1, 2, 3, 4] and next(keys) < 200


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("options", [{"head": "ctc"}, {}, {"method": "beam"}])
def test_an_onnx_result_is_the_same_alone_and_beside_others(precision, options, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    save_model(random_model(transducer=True), tmp_path)
    model, random = zipa.load(tmp_path, "cpu", precision), np.random.default_rng(0)
    sizes = 9000, 0, 320, 1400, 16_001, 15_000, 8700, 4321
    clips = [random.normal(0, random.uniform(0.03, 0.3), size).astype(np.float32) for size in sizes]
    for clip, batched in zip(clips, model.transcribe(clips, **options), strict=True):
        alone = model.transcribe(clip, **options)
        assert (batched.token_ids, batched.score) == (alone.token_ids, pytest.approx(alone.score, rel=1e-4))
