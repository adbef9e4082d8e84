"""`zipa train`, `side-by-side` and `settings`."""

import itertools
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zipa.cli.common import COUNT, EXISTING, OUT_FOLDER, device_option, run_commands_option, together
from zipa.errors import Status, ZipaError

if TYPE_CHECKING:
    from zipa.training.side_by_side import Run

_hardware_options = together(
    device_option,
    click.option("--world-size", type=COUNT, default=1, help="How many devices to train on, over all nodes."),
    click.option("--nodes", type=COUNT, default=1, envvar="ZIPA_NODES", help="How many machines run this command."),
    click.option(
        "--node-rank",
        type=click.IntRange(0),
        default=0,
        envvar=["ZIPA_NODE_RANK", "SLURM_NODEID"],
        help="Which of them this is.",
    ),
    click.option("--rendezvous", metavar="HOST:PORT", envvar="ZIPA_RENDEZVOUS", help="Where they meet: on the first."),
)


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
@_hardware_options
@click.option("--ranks-here", type=COUNT, help="How many of the devices this node has. Default: an even share.")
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
    ranks_here: int | None,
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
        from zipa.training.cluster import Cluster
        from zipa.training.launch import launch

        load_config(config_name, changes)  # a misspelling need not wait for the ranks to start
        machines = Cluster(**cluster)
        ranks = ranks_here if ranks_here and machines.nodes > 1 else machines.ranks_per_node(world_size)
        return launch(click.get_current_context().obj.again, ranks, machines, device)
    with join_world(device) as world:
        show_messages(logging.INFO if world.leads else logging.WARNING)
        config = load_config(config_name, changes, on_cpu=world.device.type == "cpu")
        inputs = Inputs(data, pseudo, init, run_commands, config_files(config_name))
        return Status.OK if trainer.train(config, inputs, exp_dir, world, start_over) else Status.STOPPED_EARLY


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.option("--cost", type=click.FloatRange(0, min_open=True), default=1.0)
@click.option("--stamp", type=(click.Path(path_type=Path), str))
@click.option("--exp-dir", required=True, type=OUT_FOLDER)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def _one_of_several(cost: float, stamp: tuple[Path, str] | None, exp_dir: Path, arguments: tuple[str, ...]) -> "Run":
    from zipa.training.side_by_side import Run, Stamp

    return Run(exp_dir.resolve().name, [f"--exp-dir={exp_dir}", *arguments], cost, Stamp(*stamp) if stamp else None)


@click.command("side-by-side")
@_hardware_options
@click.argument("words", nargs=-1, required=True, metavar="-- RUN [--and RUN]...")
def side_by_side(device: str, world_size: int, words: tuple[str, ...], **cluster: Any) -> int:
    """Train several models at the same time, each on a share of the devices.

    A RUN is the arguments of zipa train. It may add --cost NUMBER (1), by which the devices are shared, and
    --stamp FILE TEXT, to have that written once the model is finished.
    """
    from zipa.training.cluster import Cluster
    from zipa.training.side_by_side import train_side_by_side

    groups = (list(group) for is_joint, group in itertools.groupby(words, "--and".__eq__) if not is_joint)
    runs = [_one_of_several.main(group, "zipa side-by-side", standalone_mode=False) for group in groups]
    names = [run.name for run in runs]
    if not runs or len(set(names)) < len(names):
        raise ZipaError("each run needs an --exp-dir with a name of its own")
    return train_side_by_side(runs, click.get_current_context().obj.run, world_size, Cluster(**cluster), device)


@click.command()
@click.argument("config_name", metavar="CONFIG")
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def settings(config_name: str, overrides: tuple[str, ...]) -> None:
    """Print all the settings that a preset or a YAML file gives, with its bases and these changes."""
    from zipa.training.config import as_yaml, load_config

    click.echo(as_yaml(load_config(config_name, overrides)), nl=False)
