"""The `zipa` command. Each subcommand imports what it needs only when it runs, so that `--help` is instant."""

import io
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import click

from zipa.cli import data, decode, export, finetune, prepare, pseudo, score, synthesise, train, transcribe
from zipa.errors import Status, ZipaError
from zipa.extras import how_to_install


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(package_name="zipa-speech")
def zipa() -> None:
    """Train and run universal phone recognisers: speech in any language in, IPA out."""
    from zipa.console import show_messages

    show_messages()


for command in (
    data.download,
    data.fetch,
    synthesise.synthesise,
    prepare.prepare,
    data.combine,
    data.report,
    data.tokens,
    train.settings,
    train.train,
    train.side_by_side,
    pseudo.pseudo_label,
    pseudo.filter_labels,
    pseudo.audit,
    decode.decode,
    transcribe.transcribe,
    transcribe.align,
    finetune.finetune,
    export.export,
    score.score,
    score.results,
    score.analyse,
):
    zipa.add_command(command)


class Invocation(NamedTuple):
    """A context's `obj`, with which a command has other processes run commands."""

    run: Callable[[list[str]], int]
    arguments: list[str]

    def again(self) -> int:
        return self.run(self.arguments)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    try:
        return zipa.main(arguments, "zipa", standalone_mode=False, obj=Invocation(run, arguments)) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        message = error.format_message()
    except click.ClickException as error:
        message = "zipa: " + " ".join(error.format_message().split())
    except ZipaError as error:
        message = f"zipa: {error}"
    except OSError as error:
        message = f"zipa: {error.filename}: {error.strerror}" if error.filename else f"zipa: {error}"
    except ModuleNotFoundError as error:
        message = f"zipa: {how_to_install(error)}"
    except click.Abort:
        return Status.INTERRUPTED
    except Exception:
        traceback.print_exc()  # Python's own status for this, 1, means "some items failed" here
        return Status.CRASHED
    click.echo(message, err=True)
    return Status.WRONG_CALL


def main() -> NoReturn:
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)  # IPA fits no other, whatever the locale
    sys.exit(run(sys.argv[1:]))
