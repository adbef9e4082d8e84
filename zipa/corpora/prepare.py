"""From a corpus reader to labelled Lhotse Shar."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import CutShort, read_audio
from zipa.corpora.base import Audio, Corpus, Deferred, Dropped, Utterance
from zipa.corpora.drafts import Outcome, Task, Work, drafting
from zipa.corpora.labelling import Labelling
from zipa.corpora.leaks import without_held_out
from zipa.corpora.transcripts import Spoken, name_changes_and_losses, spoken_in
from zipa.corpora.trimming import sounding_part
from zipa.data.digests import bytes_digest, file_digest, waveform_digest
from zipa.data.manifests import Supervision
from zipa.data.shar import ShardWriter, member_name
from zipa.data.spans import Span
from zipa.data.splits import is_training
from zipa.errors import UNREADABLE, AudioError, LabelError
from zipa.files import digest, fingerprint
from zipa.g2p.choice import Converters
from zipa.ipa.languages import language_code
from zipa.outputs import Output
from zipa.report import Report

CUTS_PER_SHARD = 1000
_BYTES_PER_SHARD = 1 << 27
"""Of audio that a reader has taken out of an archive, and that waits in memory."""
_OVERHANG_SECONDS = 0.1


def prepare(
    corpus: Corpus,
    output: Output,
    labelling: Labelling,
    g2p: Converters,
    split: str | None = None,
    jobs: int = 1,
    trim: bool = False,
) -> Report:
    """Write the splits, `corpus.json` and `report.json`. A `split` overrides the corpus's own.

    With `trim`, each utterance loses its leading and trailing silence.
    """
    report = Report()
    output.protect(corpus.places)
    for language in corpus.languages:  # so that what is not installed stops the command at once
        g2p[language_code(language)]
    with drafting(output, jobs, split) as drafts:
        tasks = (
            _task(group, labelling, g2p, corpus.is_own, trim)
            for group in _groups(corpus, split, labelling.pool, report)
        )
        written = without_held_out(drafts.write(tasks), drafts, output.folder)
        methods = {language: converter.name for language, converter in sorted(g2p.used.items())}
        drafts.publish(written, corpus.sources, report, {"g2p": methods, "labelling": labelling.described()})
    if not labelling.pool:
        name_changes_and_losses(report)
    return report


@dataclass
class _Group:
    utterances: list[Utterance] = field(default_factory=list)
    audio_bytes: int = 0


def _groups(corpus: Corpus, only_split: str | None, pool: bool, report: Report) -> Iterator[list[Utterance]]:
    """Each shard's utterances. Those that are unusable on their face go in `report`."""
    groups: dict[str, _Group] = defaultdict(_Group)
    seen: set[int] = set()
    for item in corpus.items:
        language = language_code(item.language)
        if pool and isinstance(item, Dropped) and item.speech:
            item = item.speech
        if pool and isinstance(item, Utterance) and not is_training(only_split or item.split):
            item = Dropped(item.id, language, "held out")
        if isinstance(item, Dropped):
            report.drop(language, item.id, item.reason, item.detail)
            continue
        split = only_split or item.split
        name = member_name(item.id)
        if (identity := hash((split, name))) in seen:
            report.drop(language, item.id, "duplicate id")
            continue
        seen.add(identity)
        group = groups[split]
        if isinstance(item.audio, bytes) and not (group.utterances and group.utterances[-1].audio is item.audio):
            group.audio_bytes += len(item.audio)
        group.utterances.append(replace(item, id=name, language=language, split=split))
        if len(group.utterances) >= CUTS_PER_SHARD or group.audio_bytes >= _BYTES_PER_SHARD:
            yield groups.pop(split).utterances
    yield from (group.utterances for group in groups.values())


def _task(utterances: list[Utterance], labelling: Labelling, g2p: Converters, is_own: bool, trim: bool) -> Task:
    def work() -> Work:
        return partial(_write, utterances, spoken_in(utterances, g2p, labelling.notation, is_own), labelling, trim)

    unconverted = dict.fromkeys(utterance.language for utterance in utterances if utterance.ipa is None)
    states = {audio: _state(audio) for audio in dict.fromkeys(utterance.audio for utterance in utterances)}
    described = [(u.id, u.language, states[u.audio], u.text, u.ipa, u.speaker, u.span) for u in utterances]
    key = digest(described, labelling, trim, [g2p[language].name for language in unconverted])
    return Task(utterances[0].split, key, work)


def _state(audio: Audio) -> object:
    if isinstance(audio, Path):
        return str(audio.absolute()), audio.is_file() and fingerprint([audio])
    return audio.key if isinstance(audio, Deferred) else (len(audio), zlib.crc32(audio))


class _Decoded(NamedTuple):
    audio: Audio
    waveform: np.ndarray
    error: AudioError | None
    """The waveform then holds as much as could be read."""
    names: tuple[str, ...]
    """The digests of the file and of the waveform."""


def _write(
    utterances: list[Utterance],
    spoken: list[Spoken],
    labelling: Labelling,
    trim: bool,
    manifest: Path,
    archive: Path,
) -> Outcome:
    report = Report()
    decoded: _Decoded | None = None
    with ShardWriter(manifest, archive) as writer:
        for utterance, (ipa, changes) in zip(utterances, spoken, strict=True):
            try:
                label = labelling.stored_label(
                    utterance.id, ipa, utterance.language, utterance.split, given=utterance.ipa is not None
                )
                if decoded is None or decoded.audio != utterance.audio:
                    decoded = _decode(utterance.audio)
                waveform = _excerpt(decoded, utterance.span)
                kept = sounding_part(waveform) if trim else slice(0, None)
                waveform = waveform[kept]
                labelling.check_length(label.text, len(waveform) / SAMPLE_RATE, utterance.split)
            except LabelError as error:
                report.drop(utterance.language, utterance.id, error.reason, error.detail)
            except AudioError as error:
                report.drop(utterance.language, utterance.id, UNREADABLE, str(error))
            else:
                written = {"orthographic": utterance.text} if utterance.text and label.text else {}
                if utterance.ipa is not None and "original" in label.custom:
                    written["original"] = utterance.ipa
                supervision = Supervision(
                    utterance.id,
                    text=label.text,
                    language=utterance.language,
                    speaker=utterance.speaker,
                    custom=label.custom | written,
                )
                origins = _origins(utterance, decoded, kept.start / SAMPLE_RATE, len(waveform) / SAMPLE_RATE)
                writer.add(supervision, waveform, origins)
                report.keep(utterance.language, len(waveform) / SAMPLE_RATE, changes + label.changes)
    return Outcome(report, report.total().kept)


def _decode(audio: Audio) -> _Decoded:
    try:
        waveform, failure = audio.load() if isinstance(audio, Deferred) else read_audio(audio), None
    except CutShort as error:
        waveform, failure = error.waveform, error
    except AudioError as error:
        return _Decoded(audio, np.zeros(0, np.float32), error, ())
    names = [waveform_digest(waveform)]
    if not isinstance(audio, Deferred):
        names.append(file_digest(audio) if isinstance(audio, Path) else bytes_digest(audio))
    return _Decoded(audio, waveform, failure, tuple(dict.fromkeys(filter(None, names))))


def _excerpt(decoded: _Decoded, span: tuple[float, float] | None) -> np.ndarray:
    seconds = len(decoded.waveform) / SAMPLE_RATE
    start, end = span or (0, math.inf)
    if decoded.error and end > seconds:
        raise decoded.error
    end = seconds if end == math.inf else end
    if span and not 0 <= start < end <= seconds + _OVERHANG_SECONDS:
        raise AudioError(f"{start:g} to {end:g} s is not a stretch of a recording of {seconds:.2f} s")
    waveform = decoded.waveform[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    if not len(waveform):
        raise AudioError("the audio is empty")
    return waveform


def _origins(utterance: Utterance, decoded: _Decoded, trimmed_seconds: float, seconds: float) -> tuple[Span, ...]:
    start = (utterance.span[0] if utterance.span else 0.0) + trimmed_seconds
    inherited = utterance.audio.origins if isinstance(utterance.audio, Deferred) else ()
    own = (Span(name, start, round(start + seconds, 4)) for name in decoded.names)
    return tuple(dict.fromkeys([*own, *(span for span in inherited if span.is_by_content)]))
