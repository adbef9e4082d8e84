"""What a run is made of: its first model, its settings and its data."""

from pathlib import Path
from typing import NamedTuple

from zipa.data.held_out import held_out_sets, read_held_out
from zipa.data.index import CutIndex, training_cuts
from zipa.data.orthographic_units import learn_spelling
from zipa.models.location import model_places
from zipa.models.model import PhoneModel
from zipa.training.config import TrainConfig, as_formerly
from zipa.training.experiment import Experiment
from zipa.training.identity import EFFECTS, FORMAT_VERSION, LAST_OLD_VERSION, Identity
from zipa.training.loader import Loader
from zipa.training.start import Inputs, first_model
from zipa.training.world import World


class Run(NamedTuple):
    model: PhoneModel
    config: TrainConfig
    identity: Identity


def set_up(config: TrainConfig, inputs: Inputs, experiment: Experiment, world: World, start_over: bool) -> Run:
    """A run that an earlier release began keeps the settings that the same command gave then."""
    version = world.on_leader(experiment.first_version) if config.formerly else FORMAT_VERSION
    if version < FORMAT_VERSION:
        names = None if version <= LAST_OLD_VERSION else EFFECTS
        run = _assemble(as_formerly(config, names), inputs, world)
        if not (start_over and world.on_leader(lambda: experiment.would_start_over(run.config, run.identity))):
            return run
    return _assemble(config, inputs, world)


def places_read(config: TrainConfig, inputs: Inputs) -> list[Path]:
    """What the run reads, and so must not change."""
    named = inputs.data, inputs.pseudo, config.tokens, config.pretrained, config.augment.noise, *inputs.config_files
    return [*map(Path, filter(None, named)), *(model_places(inputs.init) if inputs.init else ())]


def _assemble(config: TrainConfig, inputs: Inputs, world: World) -> Run:
    model, config, init_digest, pretrained_digest = first_model(config, inputs)
    indexes = [training_cuts(data, inputs.run_commands) for data in (inputs.data, inputs.pseudo) if data]
    spelling = learn_spelling(indexes[0], model.spelling.out_features) if model.spelling else None
    noises = CutIndex(Path(config.augment.noise), inputs.run_commands).require_rows() if config.augment.noise else None
    held_out = read_held_out(held_out_sets(inputs.data))
    loaders = [
        Loader(index, model, config, world, pseudo=number > 0, spelling=spelling, held_out=held_out, noises=noises)
        for number, index in enumerate(indexes)
    ]
    return Run(model, config, Identity(loaders, model.tokens.symbols, init_digest, pretrained_digest))
