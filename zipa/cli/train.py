"""`zipa train`."""

import logging
from pathlib import Path

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER, STOPPED_EARLY, device_option


@click.command()
@click.option("--config", "config_name", required=True, help="A YAML file, or {cr-ctc,transducer}-{tiny,small,large}.")
@click.option("--data", required=True, type=EXISTING, help="A folder with train/ and dev/, or one set of cuts.")
@click.option("--exp-dir", required=True, type=OUT_FOLDER, help="Running the same command again resumes here.")
@click.option("--max-steps", type=COUNT)
@click.option("--max-duration", type=float, help="Padded seconds of audio in one pass on one device.")
@click.option("--init", help="A model to start from. It decides the encoder's shape and the tokens.")
@device_option
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def train(
    config_name: str,
    data: Path,
    exp_dir: Path,
    max_steps: int | None,
    max_duration: float | None,
    init: str | None,
    device: str,
    overrides: tuple[str, ...],
) -> int:
    """Train a model. KEY=VALUE changes a setting, as in optimiser.lr=0.03."""
    from zipa.console import show_messages
    from zipa.training import trainer
    from zipa.training.config import load_config
    from zipa.training.world import join_world

    flags = {"max_steps": max_steps, "max_duration": max_duration}
    settings = [*overrides, *(f"{name}={value}" for name, value in flags.items() if value is not None)]
    with join_world(device) as world:
        show_messages(logging.INFO if world.leads else logging.WARNING)
        config = load_config(config_name, settings, on_cpu=world.device.type == "cpu")
        return 0 if trainer.train(config, data, exp_dir, world, init) else STOPPED_EARLY
