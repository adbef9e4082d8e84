"""From a corpus reader to labelled Lhotse Shar."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import read_audio
from zipa.corpora.base import Audio, Corpus, Deferred, Dropped, Utterance
from zipa.corpora.labelling import Labelling, is_training
from zipa.corpora.shards import Shard, Work, write_shards
from zipa.data.shar import shard_writer
from zipa.errors import UNREADABLE, AudioError, LabelError
from zipa.files import digest, fingerprint
from zipa.g2p.choice import Converters
from zipa.ipa.languages import language_code
from zipa.report import Report

CUTS_PER_SHARD = 1000
_BYTES_PER_SHARD = 1 << 27
"""Of audio that a reader has taken out of an archive, and that waits in memory."""
_OVERHANG_SECONDS = 0.1


def prepare(
    corpus: Corpus, out: Path, labelling: Labelling, g2p: Converters, split: str | None = None, jobs: int = 1
) -> Report:
    """Write `out/<split>/`, `out/corpus.json` and `out/report.json`. A `split` overrides the corpus's own."""
    report = Report()
    shards = (_shard(group, labelling, g2p) for group in _groups(corpus, split, labelling.pool, report))
    write_shards(shards, out, corpus.sources, report, jobs, keep_others=split is not None)
    report.write(out, g2p={language: converter.name for language, converter in sorted(g2p.used.items())})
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
        if (identity := hash((split, item.id))) in seen:
            report.drop(language, item.id, "duplicate id")
            continue
        seen.add(identity)
        group = groups[split]
        if isinstance(item.audio, bytes) and not (group.utterances and group.utterances[-1].audio is item.audio):
            group.audio_bytes += len(item.audio)
        group.utterances.append(replace(item, language=language, split=split))
        if len(group.utterances) >= CUTS_PER_SHARD or group.audio_bytes >= _BYTES_PER_SHARD:
            yield groups.pop(split).utterances
    yield from (group.utterances for group in groups.values())


def _shard(utterances: list[Utterance], labelling: Labelling, g2p: Converters) -> Shard:
    unconverted = defaultdict(list)
    for utterance in utterances:
        if utterance.ipa is None:
            unconverted[utterance.language].append(utterance)

    def work() -> Work:
        converted: dict[str, str | LabelError] = {}
        for language, group in unconverted.items():
            converted.update(zip((u.id for u in group), g2p[language]([u.text for u in group]), strict=True))
        return partial(_write, utterances, converted, labelling)

    states = {audio: _state(audio) for audio in dict.fromkeys(utterance.audio for utterance in utterances)}
    described = [(u.id, u.language, states[u.audio], u.text, u.ipa, u.speaker, u.span) for u in utterances]
    key = digest(described, labelling, [g2p[language].name for language in unconverted])
    return Shard(utterances[0].split, key, work)


def _state(audio: Audio) -> object:
    if isinstance(audio, Path):
        return str(audio.absolute()), audio.is_file() and fingerprint([audio])
    return audio.key if isinstance(audio, Deferred) else (len(audio), zlib.crc32(audio))


def _write(
    utterances: list[Utterance], converted: dict[str, str | LabelError], labelling: Labelling, *paths: Path
) -> Report:
    report = Report()
    decoded: tuple[Audio, np.ndarray | AudioError] | None = None
    with shard_writer(*paths) as add:
        for utterance in utterances:
            try:
                ipa = converted[utterance.id] if utterance.ipa is None else utterance.ipa
                label = labelling.stored_label(
                    utterance.id, ipa, utterance.language, utterance.split, given=utterance.ipa is not None
                )
                if decoded is None or decoded[0] != utterance.audio:
                    decoded = utterance.audio, _decode(utterance.audio)
                waveform = _excerpt(decoded[1], utterance.span)
                labelling.check_length(label.text, len(waveform) / SAMPLE_RATE, utterance.split)
            except LabelError as error:
                report.drop(utterance.language, utterance.id, error.reason, error.detail)
            except AudioError as error:
                report.drop(utterance.language, utterance.id, UNREADABLE, str(error))
            else:
                written = {"orthographic": utterance.text} if utterance.text and label.text else {}
                fields = {"text": label.text, "language": utterance.language, "speaker": utterance.speaker}
                add(utterance.id, waveform, fields | {"custom": label.custom | written})
                report.keep(utterance.language, len(waveform) / SAMPLE_RATE, label.changes)
    return report


def _decode(audio: Audio) -> np.ndarray | AudioError:
    try:
        return audio.load() if isinstance(audio, Deferred) else read_audio(audio)
    except AudioError as error:
        return error


def _excerpt(recording: np.ndarray | AudioError, span: tuple[float, float] | None) -> np.ndarray:
    if isinstance(recording, AudioError):
        raise recording
    seconds = len(recording) / SAMPLE_RATE
    start, end = span or (0, seconds)
    end = seconds if end == float("inf") else end
    if span and not 0 <= start < end <= seconds + _OVERHANG_SECONDS:
        raise AudioError(f"{start:g} to {end:g} s is not a stretch of a recording of {seconds:.2f} s")
    waveform = recording[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    if not len(waveform):
        raise AudioError("the audio is empty")
    return waveform
