"""Choosing the format and the place of each recording's results, and writing them."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from zipa.console import log
from zipa.errors import ZipaError
from zipa.escaping import one_line
from zipa.formats.naming import output_names, write_new
from zipa.formats.table import table_row
from zipa.formats.tiers import Interval, in_words
from zipa.formats.timed import SUFFIXES, TABLE_HEADER, Document
from zipa.inference.jobs import Job, Transcribed

_WITH_TIERS = ("textgrid", "eaf")


@dataclass(frozen=True)
class OutputOptions:
    form: str | None = None
    """By default that of the annotation file, or else `tsv`."""
    out: Path | None = None
    """A folder for a file for each recording. Without one, results are printed."""
    times: bool = False
    """Whether a printed table has a row for each phone."""
    tier: str | None = None


class Writer:
    def __init__(self, jobs: Sequence[Job], options: OutputOptions, echo: Callable[[str], None]) -> None:
        self._options, self._echo = options, echo
        if len(jobs) > 1 and not options.out and any(self._form_for(job) in _WITH_TIERS for job in jobs):
            raise ZipaError("each recording needs a file of its own; name a folder with --out")
        self._names = output_names([(job.audio, job.name) for job in jobs])

    def begin(self) -> None:
        if self._options.times and not self._options.out and self._options.form in (None, "tsv"):
            self._echo(TABLE_HEADER)

    def write(self, transcribed: Transcribed) -> None:
        job, options = transcribed.job, self._options
        _warn_of(transcribed.notes(), job.audio)
        if self._form_for(job) == "tsv" and not (options.times or options.out):
            self._echo("".join(table_row(str(job.audio), text) for text in transcribed.texts()))
        else:
            self.write_document(transcribed.number, job, transcribed.document())

    def write_document(self, number: int, job: Job, document: Document) -> None:
        form, out, name = self._form_for(job), self._options.out, self._names[number]
        base = job.annotation if form == job.annotation_form else None
        prefix = f"{self._options.tier}-" if self._options.tier else ""
        document = dataclasses.replace(document, name=name.as_posix())
        if out:
            path = out / f"{name}{SUFFIXES[form]}"
            write_new(path, document.file_text(form, base, prefix, path.parent))
        else:
            self._echo(document.written(form, base, prefix))

    def _form_for(self, job: Job) -> str:
        return self._options.form or (not self._options.times and job.annotation_form) or "tsv"


def _warn_of(notes: list[Interval], audio: Path) -> None:
    """Tables and CTM files have no place for them."""
    for label in dict.fromkeys(note.label for note in notes):
        places = in_words([note for note in notes if note.label == label])
        log.warning("zipa: %s has %s, from %s", one_line(str(audio)), label, places)
