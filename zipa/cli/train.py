"""`zipa train`."""

import logging
from pathlib import Path
from typing import Any

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER, device_option, run_commands_option
from zipa.errors import Status


@click.command()
@click.option("--config", "config_name", required=True, help="A YAML file, or a preset such as cr-ctc-small.")
@click.option("--data", required=True, type=EXISTING, help="A folder with train/ and dev/, or one set of cuts.")
@click.option("--exp-dir", required=True, type=OUT_FOLDER, help="Running the same command again resumes here.")
@click.option("--max-steps", type=COUNT)
@click.option("--max-duration", type=float, help="Padded seconds of audio in one pass on one device.")
@click.option("--init", help="A model to start from. It decides the encoder's shape and the tokens.")
@click.option("--pseudo", type=EXISTING, help="Pseudo-labelled cuts. Each step has as much of them as of --data.")
@click.option("--start-over", is_flag=True, help="If another run has finished in --exp-dir, move it to earlier/.")
@run_commands_option
@device_option
@click.option("--world-size", type=COUNT, default=1, help="How many devices to train on, over all nodes.")
@click.option("--nodes", type=COUNT, default=1, envvar="ZIPA_NODES", help="How many machines run this command.")
@click.option("--node-rank", type=click.IntRange(0), default=0, envvar="SLURM_NODEID", help="Which of them this is.")
@click.option("--rendezvous", metavar="HOST:PORT", envvar="ZIPA_RENDEZVOUS", help="Where they meet: on the first.")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def train(
    config_name: str,
    data: Path,
    exp_dir: Path,
    max_steps: int | None,
    max_duration: float | None,
    init: str | None,
    pseudo: Path | None,
    start_over: bool,
    run_commands: bool,
    device: str,
    world_size: int,
    overrides: tuple[str, ...],
    **cluster: Any,
) -> int:
    """Train a model. KEY=VALUE changes a setting, as in optimiser.lr=0.03."""
    from zipa.console import show_messages
    from zipa.training import trainer
    from zipa.training.config import config_files, load_config
    from zipa.training.start import Inputs
    from zipa.training.world import is_launched, join_world

    flags = {"max_steps": max_steps, "max_duration": max_duration}
    changes = [*overrides, *(f"{name}={value}" for name, value in flags.items() if value is not None)]
    if world_size > 1 and not is_launched():
        from zipa.training.launch import Cluster, launch

        load_config(config_name, changes)  # a misspelling need not wait for the ranks to start
        return launch(click.get_current_context().obj, world_size, Cluster(**cluster), device)
    with join_world(device) as world:
        show_messages(logging.INFO if world.leads else logging.WARNING)
        config = load_config(config_name, changes, on_cpu=world.device.type == "cpu")
        inputs = Inputs(data, pseudo, init, run_commands, config_files(config_name))
        return Status.OK if trainer.train(config, inputs, exp_dir, world, start_over) else Status.STOPPED_EARLY


@click.command()
@click.argument("config_name", metavar="CONFIG")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def settings(config_name: str, overrides: tuple[str, ...]) -> None:
    """Print all the settings that a preset or a YAML file gives, with its bases and these changes."""
    from zipa.training.config import as_yaml, load_config

    click.echo(as_yaml(load_config(config_name, overrides)), nl=False)
