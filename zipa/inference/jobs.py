"""Transcribing users' files: whole recordings, or the intervals of a tier."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zipa.audio.chunks import excerpts_of
from zipa.audio.read import AUDIO_FILES, AudioInput
from zipa.console import log
from zipa.errors import AudioError, LabelError, ZipaError, some
from zipa.files import find_files
from zipa.formats.tiers import Interval, read_tiers
from zipa.formats.timed import Document, Phone
from zipa.inference.pipeline import Advance, Request
from zipa.inference.results import PAUSE_SECONDS, Origin, Transcription
from zipa.inference.transcriber import Searched, Transcriber, search_each


class Job(NamedTuple):
    audio: Path
    name: Path
    """Its path within the folder that was given, or else its file name."""
    annotation: Path | None = None
    intervals: Sequence[Interval] = ()
    """With an annotation, the only stretches to transcribe."""

    @property
    def annotation_form(self) -> str | None:
        if not self.annotation:
            return None
        return "eaf" if self.annotation.suffix.lower() == ".eaf" else "textgrid"

    def seconds(self) -> float:
        return sum(end - start for start, end, _ in self.intervals) or AudioInput(self.audio).stated_seconds()


class Transcribed(NamedTuple):
    number: int
    """The job's position among all of them."""
    job: Job
    results: list[Transcription]
    """One for each interval, or one for the whole recording."""
    channel: int | None

    def texts(self) -> list[str]:
        """The whole transcript, and then the rest of any n-best list."""
        whole = " ".join(result.text for result in self.results if result.text)
        return [whole, *(other.text for other in self.results[0].alternatives)]

    def notes(self) -> list[Interval]:
        if not self.job.intervals:
            return self.results[0].notes
        return [_within(note, interval) for interval, result in self._by_interval() for note in result.notes]

    def document(self) -> Document:
        job = self.job
        if not job.intervals:
            return self.results[0].document()
        phones = [_placed(phone, interval) for interval, result in self._by_interval() for phone in result.phones]
        tiers = {"ipa": [interval._replace(label=result.text) for interval, result in self._by_interval()]}
        if notes := self.notes():
            tiers["notes"] = notes
        seconds = max(AudioInput(job.audio).stated_seconds(), job.intervals[-1].end)
        return Document(job.audio, seconds, phones, tiers, {"text": self.texts()[0]}, self.channel)

    def _by_interval(self) -> Iterator[tuple[Interval, Transcription]]:
        return zip(self.job.intervals, self.results, strict=True)


def find_jobs(paths: Sequence[Path]) -> list[Job]:
    jobs = []
    for path in paths:
        if not path.is_dir():
            jobs.append(Job(path, Path(path.name)))
        elif found := find_files(path, AUDIO_FILES):
            jobs += [Job(audio, audio.relative_to(path)) for audio in found]
        else:
            raise ZipaError(f"there are no recordings in {path}")
    return jobs


def with_intervals(jobs: Sequence[Job], tier: str, annotation: Path | None, form: str | None) -> list[Job]:
    """The jobs that have the tier. The others are named, and if none has it the call was wrong."""
    usable, errors = [], []
    for job in jobs:
        try:
            usable.append(_with_intervals(job, tier, annotation, form))
        except ZipaError as error:
            errors.append(error)
    if not usable:
        raise errors[0]
    for failure in errors:
        log.warning("zipa: %s", failure)
    return usable


def _with_intervals(job: Job, tier: str, annotation: Path | None, form: str | None) -> Job:
    """Read a tier of the `annotation`, which by default is the TextGrid or EAF of the same name."""
    suffixes = {"textgrid": [".TextGrid", ".textgrid", ".Textgrid", ".TEXTGRID"], "eaf": [".eaf", ".EAF"]}
    beside = (job.audio.with_suffix(x) for x in itertools.chain(suffixes.get(form or "", ()), *suffixes.values()))
    if not (annotation := annotation or next(filter(Path.is_file, beside), None)):
        raise ZipaError(f"there is no TextGrid or EAF file beside {job.audio}")
    tiers = read_tiers(annotation, unlabelled=True)
    if not (names := [tier] if tier in tiers else [name for name in tiers if name.lower() == tier.lower()]):
        raise LabelError(f"{annotation} has no interval tier '{tier}'", f"its tiers are {some(list(tiers), 30)}")
    intervals = [interval for interval in tiers[names[0]] if interval.start < interval.end]
    # In a TextGrid the gaps are intervals too, and only their lack of text tells them apart.
    if annotation.suffix.lower() != ".eaf" and any(interval.label for interval in intervals):
        intervals = [interval for interval in intervals if interval.label]
    if not intervals:
        raise ZipaError(f"the tier '{tier}' of {annotation} is empty")
    return job._replace(annotation=annotation, intervals=intervals)


def transcribe_jobs(
    transcribers: Sequence[Transcriber], jobs: Sequence[Job], channel: int | None, advance: Advance | None = None
) -> Iterator[Transcribed | AudioError]:
    """For each job in order. Several models vote."""
    requests = (request for number, job in enumerate(jobs) for request in _requests(number, job, channel))
    outcomes = search_each(transcribers, requests, with_cues=True, advance=advance)
    for number, own in itertools.groupby(outcomes, key=lambda outcome: outcome[0]):
        job, searched = jobs[number], [outcome for _, outcome in own]
        origin = Origin(job.audio, channel)
        results = [Transcription.of(transcribers, each, origin) for each in searched if isinstance(each, Searched)]
        errors = (each for each in searched if isinstance(each, AudioError))
        yield next(errors, Transcribed(number, job, results, channel))


def _requests(number: int, job: Job, channel: int | None) -> Iterator[Request[int]]:
    """One for the whole recording, or one for each interval up to any that cannot be read."""
    blocks = AudioInput(job.audio, channel).blocks()
    if not job.intervals:
        yield Request(number, blocks)
        return
    spans = [(interval.start, interval.end) for interval in job.intervals]
    try:
        for (start, end), excerpt in zip(spans, excerpts_of(blocks, spans), strict=True):
            if not len(excerpt) and end - start > PAUSE_SECONDS:
                raise AudioError(f"{job.annotation} goes on past the end of {job.audio}; do they belong together?")
            yield Request(number, [excerpt])
    except AudioError as error:
        yield Request(number, _failing(error))


def _failing(error: AudioError) -> Iterator[np.ndarray]:
    yield from ()
    raise error


def _within(inner: Interval, interval: Interval) -> Interval:
    """From times that count from the interval's start to those of the recording."""
    start, end = (max(interval.start, round(interval.start + time, 6)) for time in (inner.start, inner.end))
    return Interval(start, min(end, interval.end), inner.label)


def _placed(phone: Phone, interval: Interval) -> Phone:
    start, end, _ = _within(Interval(phone.start, phone.end, phone.ipa), interval)
    return dataclasses.replace(phone, start=start, end=end)
