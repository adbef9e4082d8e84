"""`zipa transcribe` and `zipa align`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import zipa
from zipa.cli.common import (
    COUNT,
    FILE,
    OUT_FOLDER,
    device_option,
    g2p_option,
    notation_option,
    precision_option,
    running_options,
    search_options,
    together,
)
from zipa.errors import AudioError, Status, ZipaError

if TYPE_CHECKING:
    from zipa.inference.jobs import Job
    from zipa.inference.pipeline import Advance

_MODEL_HELP = "A folder, a checkpoint file, an export, or a released name."

_output_options = together(
    click.option(
        "--format",
        "form",
        type=click.Choice(["tsv", "json", "ctm", "textgrid", "eaf"], case_sensitive=False),
        help="Default: tsv.",
    ),
    click.option("--out", type=OUT_FOLDER, help="Write a file of timed phones here for each recording."),
    click.option("--channel", type=COUNT, help="Counted from 1. Default: all of them, mixed."),
)


@click.command()
@click.option("--model", "models", multiple=True, default=[zipa.DEFAULT_MODEL], help=f"{_MODEL_HELP} Several vote.")
@click.argument("audio", nargs=-1, required=True, type=click.Path(path_type=Path))
@_output_options
@click.option("--times", is_flag=True, help="Print a table with a row for each phone, not for each recording.")
@click.option("--tier", help="Transcribe this tier's intervals, and add tiers to a copy of its TextGrid or EAF file.")
@click.option("--annotation", type=FILE, help="The file that has the tier. Default: the one beside the recording.")
@click.option(
    "--tokens", multiple=True, type=FILE, help="The token list of each checkpoint file that has none beside it."
)
@device_option
@precision_option
@search_options
def transcribe(
    models: tuple[str, ...],
    audio: tuple[Path, ...],
    form: str | None,
    out: Path | None,
    channel: int | None,
    times: bool,
    tier: str | None,
    annotation: Path | None,
    tokens: tuple[Path, ...],
    device: str,
    precision: str,
    **search: Any,
) -> int:
    """Write down the phones in audio or video files, or in folders of them."""
    from zipa.console import log
    from zipa.inference.jobs import find_jobs, transcribe_jobs, with_intervals
    from zipa.inference.loading import open_backend
    from zipa.inference.recogniser import decode_options
    from zipa.inference.transcriber import Transcriber
    from zipa.inference.writing import OutputOptions, Writer
    from zipa.models.location import tokens_for_each

    found, options = find_jobs(audio), decode_options(**search)
    if annotation and not (tier and len(found) == 1):
        raise ZipaError("--annotation needs --tier, and one recording")
    if (tier or len(models) > 1) and options.nbest > 1:
        raise ZipaError("--nbest needs a single --model, and no --tier")
    jobs = with_intervals(found, tier, annotation, form) if tier else found
    writer = Writer(jobs, OutputOptions(form, out, times, tier), _echo)
    paired = zip(models, tokens_for_each(models, tokens), strict=True)
    backends = [open_backend(model, device, precision, own, for_one_job=True) for model, own in paired]
    transcribers = [Transcriber(backend, options) for backend in backends]

    failures = len(found) - len(jobs)
    writer.begin()
    with _progress(jobs) as advance:
        for outcome in transcribe_jobs(transcribers, jobs, channel, advance):
            if isinstance(outcome, AudioError):
                log.warning("zipa: %s", outcome)
                failures += 1
            else:
                writer.write(outcome)
    return Status.SOME_FAILED if failures else Status.OK


@click.command()
@click.option("--model", default=zipa.DEFAULT_MODEL, help=f"{_MODEL_HELP} It needs a CTC head.")
@click.argument("audio", type=FILE)
@click.argument("transcript")
@click.option("--language", help="The transcript is ordinary text in this language: a code, or an English name.")
@click.option("--ipa", is_flag=True, help="It is IPA, even if it looks like spelling.")
@g2p_option
@notation_option
@_output_options
@running_options
def align(
    model: str,
    audio: Path,
    transcript: str,
    language: str | None,
    ipa: bool,
    g2p: tuple[str, ...],
    notation: tuple[str, ...],
    form: str | None,
    out: Path | None,
    channel: int | None,
    tokens: Path | None,
    device: str,
    precision: str,
) -> int:
    """Find when each word and phone of a transcript was said.

    TRANSCRIPT is a text file, or the words themselves. It is IPA, unless you name a --language.
    """
    from zipa.audio.read import AudioInput
    from zipa.console import log
    from zipa.formats.tiers import in_words
    from zipa.inference import alignment
    from zipa.inference.jobs import find_jobs
    from zipa.inference.loading import open_backend
    from zipa.inference.words import transcript_in, words_of
    from zipa.inference.writing import OutputOptions, Writer
    from zipa.ipa.notation import Notation

    words, jobs = words_of(transcript_in(transcript), language, g2p, Notation.of(notation), ipa), find_jobs([audio])
    backend = open_backend(model, device, precision, tokens, for_one_job=True)
    try:
        with _progress(jobs) as advance:
            result = alignment.align(backend, AudioInput(audio, channel), words, advance)
    except AudioError as error:
        log.warning("zipa: %s", error)
        return Status.SOME_FAILED
    writer = Writer(jobs, OutputOptions(form, out, times=True), _echo)
    writer.begin()
    writer.write_document(0, jobs[0], result.document())
    if not result.fits:
        places = in_words(result.misfits)
        log.warning("zipa: the transcript does not fit what the model hears in %s, from %s", audio, places)
    return Status.OK if result.fits else Status.SOME_FAILED


def _echo(text: str) -> None:
    click.echo(text, nl=False)


@contextmanager
def _progress(jobs: list["Job"]) -> Iterator["Advance | None"]:
    from functools import partial

    from zipa.console import progress_bar

    with progress_bar() as bar:
        total = None if bar.disable else round(sum(job.seconds() for job in jobs))
        yield partial(bar.advance, bar.add_task("seconds of audio", total=total or None))
