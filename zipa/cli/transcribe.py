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
    precision_option,
    running_options,
    search_options,
    together,
)
from zipa.errors import AudioError, Status, ZipaError

if TYPE_CHECKING:
    from zipa.inference.documents import Job
    from zipa.inference.hearing import Advance

_MODEL_HELP = "A folder, a checkpoint file, an export, or a released name."
_WITH_TIERS = ("textgrid", "eaf")

_output_options = together(
    click.option(
        "--format",
        "form",
        type=click.Choice(["tsv", "json", "ctm", *_WITH_TIERS], case_sensitive=False),
        help="Default: tsv.",
    ),
    click.option("--out", type=OUT_FOLDER, help="Write a file of timed phones here for each recording."),
    click.option("--channel", type=COUNT, help="Counted from 1. Default: the mean of all."),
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
    from zipa.formats.naming import output_names, write_new
    from zipa.formats.table import table_row
    from zipa.formats.timed import SUFFIXES, TABLE_HEADER
    from zipa.inference import documents
    from zipa.inference.engine import is_export, tokens_for_each

    found = documents.find_jobs(audio)
    if annotation and not (tier and len(found) == 1):
        raise ZipaError("--annotation needs --tier, and one recording")
    if (tier or len(models) > 1) and search["nbest"] > 1:
        raise ZipaError("--nbest needs a single --model, and no --tier")
    jobs = _with_intervals(found, tier, annotation, form) if tier else found
    if len(jobs) > 1 and not out and (form in _WITH_TIERS or (tier and not (form or times))):
        raise ZipaError("each recording needs a file of its own; name a folder with --out")
    if device == "auto" and any(is_export(Path(model), precision) for model in models):
        device = "cpu"  # models that vote share their features
    paired = zip(models, tokens_for_each(models, tokens), strict=True)
    transcribers = [zipa.load(model, device, precision, own).transcriber(**search) for model, own in paired]

    names, failures = iter(output_names([job[:2] for job in jobs])), len(found) - len(jobs)
    if times and not out and form in (None, "tsv"):
        click.echo(TABLE_HEADER, nl=False)
    with _progress(jobs) as advance:
        for job, results in documents.transcribe_jobs(transcribers, jobs, channel, advance):
            name = next(names)
            kind = job.annotation and ("eaf" if job.annotation.suffix.lower() == ".eaf" else "textgrid")
            chosen = form or (not times and kind) or "tsv"
            if isinstance(results, AudioError):
                log.warning("zipa: %s", results)
                failures += 1
            elif chosen == "tsv" and not (times or out):
                texts = [documents.text_of(results), *(other.text for other in results[0].alternatives)]
                click.echo("".join(table_row(str(job.audio), text) for text in texts), nl=False)
            else:
                base = job.annotation if chosen == kind else None
                text = documents.transcribed(job, results, channel).written(chosen, base, f"{tier}-" if tier else "")
                if out:
                    write_new(out / f"{name}{SUFFIXES[chosen]}", TABLE_HEADER * (chosen == "tsv") + text)
                else:
                    click.echo(text, nl=False)
    return Status.SOME_FAILED if failures else Status.OK


@click.command()
@click.option("--model", default=zipa.DEFAULT_MODEL, help=f"{_MODEL_HELP} It needs a CTC head.")
@click.argument("audio", type=FILE)
@click.argument("transcript")
@click.option("--language", help="The transcript is ordinary text in this language: a code, or an English name.")
@click.option("--g2p", multiple=True, metavar="METHOD,...", help="cmudict, lexicon:FILE, epitran, charsiu.")
@_output_options
@running_options
def align(
    model: str,
    audio: Path,
    transcript: str,
    language: str | None,
    g2p: tuple[str, ...],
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
    from zipa.audio.read import Recording
    from zipa.console import log
    from zipa.errors import some
    from zipa.formats.naming import write_new
    from zipa.formats.timed import SUFFIXES, TABLE_HEADER
    from zipa.inference import alignment, documents

    words, form = alignment.words_of(_text(transcript), language, g2p), form or "tsv"
    recogniser = zipa.load(model, device, precision, tokens)
    try:
        with _progress(documents.find_jobs([audio])) as advance:
            result = alignment.align(recogniser, Recording(audio, channel), words, advance)
    except AudioError as error:
        log.warning("zipa: %s", error)
        return Status.SOME_FAILED
    text = TABLE_HEADER * (form == "tsv") + documents.aligned(audio, result, channel).written(form)
    if out:
        write_new(out / (audio.stem + SUFFIXES[form]), text)
    else:
        click.echo(text, nl=False)
    if not result.fits:
        places = some([f"{start:.1f} to {end:.1f} s" for start, end, _ in result.misfits])
        log.warning("zipa: the transcript does not fit what the model hears in %s, from %s", audio, places)
    return Status.OK if result.fits else Status.SOME_FAILED


def _text(transcript: str) -> str:
    import os
    import re

    from zipa.files import read_text

    if transcript.lower().endswith((".textgrid", ".eaf", ".doc", ".docx")):
        raise ZipaError(f"{transcript} is not plain text; save only its words, in a .txt file")
    # A mistyped file name could pass for IPA.
    is_a_name = re.search(r"\.(txt|lab|ipa|text|[ct]sv)$|^\S*\w[/\\]\w\S*$", transcript, re.I)
    return read_text(Path(transcript)) if is_a_name or os.path.exists(transcript) else transcript  # noqa: PTH110


def _with_intervals(jobs: list["Job"], tier: str, annotation: Path | None, form: str | None) -> list["Job"]:
    """Those that have the tier. If none has, the call was wrong."""
    from zipa.console import log
    from zipa.inference.documents import with_intervals

    usable, errors = [], []
    for job in jobs:
        try:
            usable.append(with_intervals(job, tier, annotation, form))
        except ZipaError as error:
            errors.append(error)
    if not usable:
        raise errors[0]
    for failure in errors:
        log.warning("zipa: %s", failure)
    return usable


@contextmanager
def _progress(jobs: list["Job"]) -> Iterator["Advance | None"]:
    from functools import partial

    from zipa.console import progress_bar
    from zipa.inference.documents import seconds_of

    with progress_bar() as bar:
        total = None if bar.disable else round(sum(map(seconds_of, jobs)))
        yield partial(bar.advance, bar.add_task("seconds of audio", total=total or None))
