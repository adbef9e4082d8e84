import json
import os

import pytest
import torch
from synthetic import random_model

from zipa.errors import ZipaError
from zipa.models.store import average_models, open_model, save_model


def test_a_folder_describes_its_model(tmp_path):
    model = random_model(transducer=True)
    model.sources = [{"name": "tones", "licence": "CC0-1.0"}]
    save_model(model, tmp_path)
    opened = open_model(tmp_path)
    assert (opened.config, opened.tokens.symbols, opened.sources) == (model.config, model.tokens.symbols, model.sources)
    torch.testing.assert_close(opened.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_averaging(tmp_path):
    model = random_model()
    for value in (1, 2, 6):
        model.ctc.bias.data.fill_(value)
        save_model(model, tmp_path / str(value))
    assert average_models(list(tmp_path.iterdir())).ctc.bias.eq(3).all()


def test_newer_and_damaged_models_are_refused(tmp_path):
    save_model(random_model(), tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ZipaError, match="damaged"):
        open_model(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ZipaError, match="upgrade"):
        open_model(tmp_path)


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "model.pth")
    with pytest.raises(ZipaError, match="unsafe"):
        open_model(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()
