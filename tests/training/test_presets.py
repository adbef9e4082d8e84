"""The presets and the recipes' files against the papers' figures, and their fit to larger steps."""

import numpy as np
import pytest
from outside import ROOT

from zipa.audio import SAMPLE_RATE
from zipa.data.sampler import Cursor, Hardware, Sampler
from zipa.training.config import as_dotted, as_formerly, load_config
from zipa.training.loader import pass_samples
from zipa.training.optim import learning_rate

ZIPA = {"max_hours": None, "schedule_by": "steps", "optimiser.lr_batches": 7500, "optimiser.warm_up": 500}
ZIPA |= {"snapshot_every": 200, "save_every": 4000, "average": 10, "data.min_seconds": 1, "data.max_seconds": 24}
CR_CTC = ZIPA | {"max_steps": 500_000, "loss.consistency": 0.15, "augment.speeds": [1]}
TRANSDUCER = ZIPA | {"max_steps": 500_000, "loss.warm_up": 2000, "augment.speeds": [0.9, 1, 1.1]}
STUDENT = CR_CTC | {"pseudo_weight": 0.5, "data.min_tokens": 5, "data.max_tokens": 512}
STUDENT |= {"data.max_tokens_per_second": 0.9 * 50, "data.max_pseudo_tokens_per_second": 0.85 * 50}
XEUS = {"max_hours": None, "optimiser.adam_beta2": 0.999, "optimiser.clipping": 1, "batch_seconds": 4 * 120}
XEUS |= {"optimiser.freeze_pretrained_front_end": True, "model.encoder.attention_dropout": 0.1}
SELF_CTC = XEUS | {"max_steps": 40_000, "optimiser.lr": 3e-5, "optimiser.warm_up": 0, "optimiser.decay": 0}
SELF_CTC |= {"model.intermediate.after": [4, 8, 12], "model.intermediate.conditioning": True, "loss.intermediate": 0.3}
MIX = {"data.max_english_cuts": 852_000, "data.max_other_cuts": 600_000}
MMS = SELF_CTC | MIX | {"model.intermediate.after": [4, 8, 12, 16], "batch_seconds": 4 * 300}
PAPERS = {
    "cr-ctc-small": CR_CTC | {"batch_seconds": 500, "optimiser.lr": 0.035},
    "cr-ctc-large": CR_CTC | {"batch_seconds": 2 * 240, "optimiser.lr": 0.025},
    "transducer-small": TRANSDUCER | {"batch_seconds": 800, "optimiser.lr": 0.035},
    "transducer-large": TRANSDUCER | {"batch_seconds": 2 * 600, "optimiser.lr": 0.025},
    "ipapack/student-small": STUDENT | {"max_steps": 200_000},
    "ipapack/student-large": STUDENT | {"max_steps": 280_000, "batch_seconds": 2 * 120},
    "xeus-ctc": XEUS | {"max_steps": 50_000, "optimiser.lr": 5e-5, "optimiser.freeze_encoder": 10_000},
    "xeus-hierctc": SELF_CTC | {"model.intermediate.spelling_units": 4000},
    "xeus-joint": SELF_CTC | {"model.decoder.layers": 6, "model.decoder.heads": 4},
    "phonetic_xeus/selfctc": SELF_CTC | MIX,
    "phonetic_xeus/encoder-mms-300m": MMS,
    "phonetic_xeus/encoder-mms-1b": MMS,
    "phonetic_xeus/encoder-whisper": MMS,
}


def config_of(name, *overrides):
    recipe, _, file = name.rpartition("/")
    return load_config(str(ROOT / f"egs/{recipe}/conf/{file}.yaml") if recipe else name, overrides)


@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_figures(name):
    settings = as_dotted(config_of(name))
    assert {key: settings[key] for key in PAPERS[name]} == PAPERS[name]


@pytest.mark.parametrize("objective", ["interctc", "hierctc", "joint"])
def test_an_ablation_has_its_preset_s_model_and_the_main_model_s_data(objective):
    ablation = config_of(f"phonetic_xeus/objective-{objective}")
    assert ablation.model == config_of(f"xeus-{objective}").model
    assert ablation.data == config_of("phonetic_xeus/selfctc").data


@pytest.mark.parametrize("size", ["small", "large"])
def test_a_student_goes_on_with_its_teacher_s_schedule(size):
    student, teacher = config_of(f"ipapack/student-{size}").optimiser, config_of(f"cr-ctc-{size}").optimiser
    assert [learning_rate(student, n) for n in (0, 9e4)] == [learning_rate(teacher, 500_000 + n) for n in (0, 9e4)]


@pytest.mark.parametrize(
    ("name", "gpus"), [("cr-ctc-small", 1), ("cr-ctc-large", 2), ("transducer-small", 1), ("transducer-large", 2)]
)
def test_a_step_is_full_and_is_one_pass_on_the_paper_s_hardware(name, gpus):
    config = config_of(name)
    samples = (np.random.default_rng(0).gamma(4, 1.85, 20_000).clip(1, 24) * SAMPLE_RATE).astype(int)
    sampler = Sampler(np.arange(len(samples)), samples, samples * 0, config.batch_seconds * SAMPLE_RATE, 0)
    steps = [step for step, _ in zip(sampler.steps(Cursor()), range(100), strict=False)]
    assert np.mean([samples[step.rows].sum() for step in steps]) > 0.93 * config.batch_seconds * SAMPLE_RATE
    hardware = Hardware(gpus, pass_samples(config))
    assert {len(hardware.passes(step, 0)) for step in steps} == {1}


def test_larger_steps_cover_the_same_audio_at_a_rate_that_fits():
    usual, large = config_of("transducer-small"), config_of("transducer-small", "batch_seconds=6400")
    assert (large.max_steps, large.save_every, large.snapshot_every, large.average) == (62_500, 500, 25, 10)
    assert (large.optimiser.warm_up, large.loss.warm_up, large.max_duration) == (500, 500, usual.max_duration)
    assert max(learning_rate(large.optimiser, step) for step in range(2000)) <= usual.optimiser.lr
    at_the_end = learning_rate(large.optimiser, 62_500) / learning_rate(usual.optimiser, 500_000)
    assert at_the_end == pytest.approx(8**0.5, rel=0.01)


def test_a_linear_schedule_keeps_its_shape_in_larger_steps():
    config = config_of("xeus-ctc", "batch_seconds=1920")
    schedule = config.optimiser
    assert schedule.warm_up + schedule.hold + schedule.decay == config.max_steps == 12_500
    assert (schedule.lr, schedule.freeze_encoder) == (1e-4, 2500)


def test_only_what_is_inherited_is_rescaled(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: cr-ctc-small\nbatch_seconds: 1000\nsave_every: 300\n")
    config = load_config(str(tmp_path / "mine.yaml"), ["validate_every=7", "batch_seconds=2000"])
    assert (config.max_steps, config.save_every, config.validate_every) == (125_000, 150, 7)
    assert config_of("cr-ctc-small", "batch_seconds=100").max_steps == 500_000
    assert as_formerly(config).save_every == 300
    assert load_config("finetune", ["batch_seconds=72"], defaults={"max_steps": 900}).max_steps == 450
