"""From a corpus reader to labelled Lhotse Shar."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from zipa.audio import SAMPLE_RATE
from zipa.audio.read import read_audio
from zipa.console import progress_bar
from zipa.corpora.asterisk import read_asterisk
from zipa.corpora.base import Corpus, Dropped, Utterance
from zipa.data.provenance import read_provenance, write_provenance
from zipa.data.shar import AddCut, shard_paths, shard_writer
from zipa.errors import UNREADABLE, AudioError, LabelError, ZipaError
from zipa.files import staged
from zipa.ipa.g2p import g2p_for
from zipa.ipa.normalise import PLAIN, Style, as_label
from zipa.report import Report

READERS: dict[str, Callable[[Path], Corpus]] = {"asterisk": read_asterisk}
_CUTS_PER_SHARD = 1000


def prepare(corpus: Corpus, out: Path, style: Style = PLAIN) -> Report:
    """Write `out/<split>/`, `out/corpus.json` and `out/report.json`."""
    report = Report()
    splits = defaultdict(list)
    for item in corpus.items:
        if isinstance(item, Dropped):
            report.drop(item.language, item.id, item.reason, item.detail)
        else:
            splits[item.split].append(item)
    earlier = read_provenance(out)
    for split in splits:
        if (out / split).exists() and not (earlier and split in earlier.splits):
            raise ZipaError(f"{out / split} exists and was not written by zipa prepare; choose another --out")
    write_provenance(out, corpus.sources, sorted(splits))
    with progress_bar() as bar:
        for split, utterances in splits.items():
            task = bar.add_task(split, total=len(utterances))
            with staged(out / split) as folder:
                folder.mkdir()
                for number, start in enumerate(range(0, len(utterances), _CUTS_PER_SHARD)):
                    with shard_writer(*shard_paths(folder, number)) as add:
                        for utterance in utterances[start : start + _CUTS_PER_SHARD]:
                            _add_utterance(utterance, add, style, report)
                            bar.advance(task)
    report.write(out)
    if not report.total().kept:
        raise ZipaError(f"nothing to prepare: {report.summary()}")
    return report


def _add_utterance(utterance: Utterance, add: AddCut, style: Style, report: Report) -> None:
    try:
        ipa = g2p_for(utterance.language)(utterance.text)
        label = as_label(ipa, style)
        waveform = read_audio(utterance.audio)
        if not len(waveform):
            raise AudioError(f"{utterance.audio} is empty")
    except LabelError as error:
        report.drop(utterance.language, utterance.id, error.reason, error.detail)
    except AudioError as error:
        report.drop(utterance.language, utterance.id, UNREADABLE, str(error))
    else:
        custom = {"original": ipa, "orthographic": utterance.text}
        fields = {"text": label.text, "language": utterance.language, "speaker": utterance.speaker, "custom": custom}
        add(utterance.id, waveform, fields)
        report.keep(utterance.language, len(waveform) / SAMPLE_RATE, label.changes)
