"""From users' recordings to documents of timed phones."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zipa.audio.pieces import excerpts_of
from zipa.audio.read import AUDIO_FILES, Recording
from zipa.errors import AudioError, LabelError, ZipaError, some
from zipa.files import find_files
from zipa.formats.tiers import Interval, read_tiers, stretches
from zipa.formats.timed import Document, Phone
from zipa.inference.hearing import Advance
from zipa.inference.recogniser import transcribe_each
from zipa.inference.result import Transcription
from zipa.inference.transcriber import Transcriber

if TYPE_CHECKING:
    from zipa.inference.alignment import Alignment

_PAUSE_SECONDS = 0.2


class Job(NamedTuple):
    audio: Path
    name: Path
    """Its path within the folder that was given, or else its file name."""
    annotation: Path | None = None
    intervals: Sequence[Interval] = ()
    """With an annotation, the only stretches to transcribe."""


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


def with_intervals(job: Job, tier: str, annotation: Path | None, form: str | None) -> Job:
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


def seconds_of(job: Job) -> float:
    return sum(end - start for start, end, _ in job.intervals) or Recording(job.audio).stated_seconds()


def transcribe_jobs(
    transcribers: Sequence[Transcriber], jobs: Sequence[Job], channel: int | None, advance: Advance | None
) -> Iterator[tuple[Job, list[Transcription] | AudioError]]:
    """Each job with a transcription of its whole recording, or of each of its intervals."""
    parts = (part for job in jobs for part in _parts(job, channel))
    results = (result for _, result in transcribe_each(transcribers, parts, _unless_failed, advance))
    for job in jobs:
        own = list(itertools.islice(results, len(job.intervals) or 1))
        heard = [result for result in own if isinstance(result, Transcription)]
        yield job, next((result for result in own if isinstance(result, AudioError)), heard)


def _parts(job: Job, channel: int | None) -> Iterator[Recording | AudioError]:
    """Always one for each interval, or one for the whole."""
    recording, done = Recording(job.audio, channel), 0
    if not job.intervals:
        yield recording
        return
    try:
        for excerpt in excerpts_of(recording.blocks(), [interval[:2] for interval in job.intervals]):
            if not len(excerpt) and job.intervals[done].end - job.intervals[done].start > _PAUSE_SECONDS:
                raise AudioError(f"{job.annotation} goes on past the end of {job.audio}; do they belong together?")
            yield Recording(excerpt)
            done += 1
    except AudioError as error:
        yield from [error] * (len(job.intervals) - done)


def _unless_failed(part: Recording | AudioError) -> Recording:
    if isinstance(part, AudioError):
        raise part
    return part


def transcribed(job: Job, results: list[Transcription], channel: int | None) -> Document:
    if not job.intervals:
        (result,) = results
        runs = stretches([Interval(phone.start, phone.end, phone.ipa) for phone in result.phones], _PAUSE_SECONDS)
        phrases = [Interval(run[0].start, run[-1].end, "".join(phone.label for phone in run)) for run in runs]
        return Document(job.audio, result.seconds, result.phones, {"ipa": phrases}, _facts(result), channel)
    pairs = list(zip(job.intervals, results, strict=True))
    phones = [_within(phone, interval) for interval, result in pairs for phone in result.phones]
    phrases = [interval._replace(label=result.text) for interval, result in pairs]
    seconds = max(Recording(job.audio).stated_seconds(), job.intervals[-1].end)
    return Document(job.audio, seconds, phones, {"ipa": phrases}, {"text": text_of(results)}, channel)


def aligned(audio: Path, alignment: "Alignment", channel: int | None) -> Document:
    tiers = {"words": alignment.words} | ({"misfits": alignment.misfits} if alignment.misfits else {})
    facts = {"text": alignment.text, "fits": alignment.fits}
    return Document(audio, alignment.seconds, alignment.phones, tiers, facts, channel)


def text_of(results: list[Transcription]) -> str:
    return " ".join(result.text for result in results if result.text)


def _facts(result: Transcription) -> dict[str, Any]:
    others = [_facts(other) | {"phones": list(map(Phone.as_json, other.phones))} for other in result.alternatives]
    return {"text": result.text, "token_ids": result.token_ids, "score": result.score, "alternatives": others}


def _within(phone: Phone, interval: Interval) -> Phone:
    start, end = (max(interval.start, round(interval.start + time, 6)) for time in (phone.start, phone.end))
    return dataclasses.replace(phone, start=start, end=min(end, interval.end))
