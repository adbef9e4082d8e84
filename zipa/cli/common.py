"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
OUT_FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


device_option = click.option("--device", default="auto", help="cpu, cuda, cuda:N, or auto for the best there is.")

run_commands_option = click.option(
    "--run-commands",
    is_flag=True,
    help="Run the shell commands that a Kaldi wav.scp or a Lhotse manifest has as audio.",
)

notation_option = click.option(
    "--notation",
    multiple=True,
    metavar="MARK=MEANING",
    help="How to read a mark that has several uses, such as question=glottal or letters=americanist. Repeatable.",
)
g2p_option = click.option(
    "--g2p",
    multiple=True,
    metavar="[LANGUAGE=]METHOD,...",
    help="lexicon:FILE, letters:FILE, espeak, epitran, cmudict or charsiu. Default: the best that was measured.",
)

model_option = click.option("--model", required=True, help="A folder, a checkpoint file, or a released name.")
tokens_option = click.option("--tokens", type=FILE, help="A checkpoint file's token list, if none lies beside it.")
precision_option = click.option(
    "--precision",
    type=click.Choice(["fp32", "bf16", "int8"]),
    default="fp32",
    help="int8 is faster on a CPU, and bf16 on a GPU.",
)
running_options = together(tokens_option, device_option, precision_option)

averaging_options = together(
    click.option(
        "--iter", "step", type=COUNT, help="Use an experiment's checkpoint at this step, not its final model."
    ),
    click.option("--avg", type=COUNT, help="Average over this many checkpoints, ending at --iter or at the last."),
)

method_option = click.option(
    "--method",
    type=click.Choice(["greedy", "beam", "mbr"]),
    help="mbr writes the least expected feature distance, with CTC. Default: greedy, or mbr on a frozen encoder.",
)
search_options = together(
    method_option,
    click.option("--beam-size", type=COUNT, default=4),
    click.option("--blank-penalty", type=float, default=0.0, help="Above 0, the model writes more phones."),
    click.option("--nbest", type=COUNT, default=1, help="With --method beam, how many hypotheses to keep."),
    click.option("--inventory", type=FILE, help="Write only the phones in this file."),
    click.option("--head", type=click.Choice(["ctc", "transducer", "joint"]), help="For a model that has several."),
)

scoring_options = together(
    click.option(
        "--protocol",
        type=click.Choice(["default", "zipa", "prism"]),
        default="default",
        help="zipa and prism reproduce those papers' scorers.",
    ),
    click.option(
        "--keep-tones", is_flag=True, help="Score tones. decode always does if model and references have them."
    ),
)
