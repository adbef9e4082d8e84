import pytest

from zipa.errors import ZipaError
from zipa.training.config import load_config, preset_names


def test_every_preset_loads():
    for name in preset_names():
        assert (load_config(name).model.transducer is not None) == name.startswith("transducer")


def test_overrides_win_over_a_file_which_wins_over_its_base(tmp_path):
    (tmp_path / "mine.yaml").write_text("\ufeffbase: cr-ctc-large\r\noptimiser:\r\n  lr: 1e-3\r\nseed: 4\r\n")
    config = load_config(str(tmp_path / "mine.yaml"), ["seed=5", "augment.speeds=0.9,1.1"])
    assert (config.optimiser.lr, config.seed, config.augment.speeds, config.max_duration) == (1e-3, 5, (0.9, 1.1), 252)


@pytest.mark.parametrize(
    ("preset", "override", "message"),
    [
        ("cr-ctc-tiny", "save_evry=3", "did you mean 'save_every'"),
        ("cr-ctc-tiny", "lr=0.1", "did you mean 'optimiser.lr'"),
        ("cr-ctc-tiny", "max_steps=-1", "max_steps"),
        ("cr-ctc-tiny", "model.encoder.dims=[8]", "dims needs a value for each"),
        ("cr-ctc-tiny", "seed", "key=value"),
        ("crctc-tiny", "seed=1", "did you mean 'cr-ctc-tiny'"),
    ],
)
def test_mistakes_are_named(preset, override, message):
    with pytest.raises(ZipaError, match=message):
        load_config(preset, [override])


@pytest.mark.parametrize("path", ["exp/lr=0.03,seed=1/tokens.txt", "run #2/tokens.txt", "a: b", "007"])
def test_a_path_is_taken_as_it_is_typed(path):
    assert load_config("cr-ctc-tiny", [f"tokens={path}"]).tokens == path
