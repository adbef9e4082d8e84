"""Adapting a trained model to a small corpus of one's own."""

import math
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from zipa.audio import SAMPLE_RATE
from zipa.backends.pytorch import TorchBackend
from zipa.console import log
from zipa.corpora.base import Dropped, Hints, Utterance
from zipa.corpora.labelling import Labelling
from zipa.corpora.own.annotated import find_annotations
from zipa.corpora.own.table import find_tables
from zipa.corpora.prepare import prepare
from zipa.corpora.readers import READERS
from zipa.corpora.splitting import with_dev_of_at_least
from zipa.data.index import CutIndex
from zipa.data.provenance import read_provenance
from zipa.data.shar import member_name
from zipa.data.source import read_cuts, shards_of
from zipa.errors import LabelError, ZipaError
from zipa.g2p.choice import Converters
from zipa.inference.decode import FILES as DECODE_FILES
from zipa.inference.decode import decode
from zipa.inference.transcriber import Transcriber
from zipa.ipa.normalise import Style, as_label
from zipa.ipa.notation import Notation
from zipa.ipa.tokens import BLANK, TokenList
from zipa.ipa.transcript import read_ipa, refuse_spelling
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest, open_model, save_model
from zipa.outputs import Output
from zipa.report import Report
from zipa.training.adaptation_settings import head_config, tunes_a_head, whole_config
from zipa.training.checkpoints import Checkpoints
from zipa.training.experiment import Experiment
from zipa.training.start import Inputs
from zipa.training.trainer import train
from zipa.training.world import join_world

_HELD_OUT_SHARE, _ENOUGH_HELD_OUT, _LEAST_UTTERANCES = 0.15, 30, 5
_COMMAND, _SUBFOLDERS = "finetune", ("data", "before", "after")

Scores = dict[str, Any]


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before anything is written, a folder in which adapting would change what it did not make."""
    output = Output(folder, _COMMAND, inputs)
    if (folder / "checkpoints").exists() and "start" not in output.made():
        raise ZipaError(f"{folder} holds a training run; choose another --exp-dir")
    output.check("start", *_SUBFOLDERS)
    for name in ("before", "after"):
        Output(folder / name, _COMMAND, inputs).check(*DECODE_FILES)
    Experiment(folder, inputs).check()


def prepare_data(source: Path, hints: Hints, g2p: Converters, folder: Path) -> Report:
    """Write `folder/data/{train,dev}`, with tones and tie bars as they were written."""
    # Before the other formats, because an earlier experiment in that folder would pass for Lhotse data.
    kind = "annotated" if find_annotations(source) else "table" if source.is_dir() and find_tables(source) else "auto"
    is_taken_for_ipa = kind == "annotated" and not (hints.ipa or hints.language)
    corpus = READERS[kind](source, replace(hints, ipa=True) if is_taken_for_ipa else hints)
    if is_taken_for_ipa:
        texts = (item.ipa or "" for item in corpus.items if isinstance(item, Utterance))
        refuse_spelling(texts, "name its --language or a --g2p, or pass --ipa")
    items = [_checked(item, hints.notation) for item in corpus.items]
    count = sum(isinstance(item, Utterance) for item in items)
    items = list(with_dev_of_at_least(min(math.ceil(_HELD_OUT_SHARE * count), _ENOUGH_HELD_OUT), items))
    if 2 * len(strange := [x for x in items if isinstance(x, Dropped) and x.reason == "not IPA"]) > len(items):
        raise ZipaError(
            f"most transcripts are not IPA, such as {strange[0].id}; for ordinary spelling, name its --language"
        )
    corpus = replace(corpus, items=items)
    output = Output(folder, _COMMAND, corpus.places)
    output.reserve(*_SUBFOLDERS)

    def write(data: Path) -> Report:
        labelling = Labelling(Style(ties=True, tones=True), notation=hints.notation)
        return prepare(corpus, Output(data, _COMMAND, [source]), labelling, g2p)

    # The data of a run that has begun is compared with the source, and not replaced.
    if learnt := _data_in_use(folder):
        with TemporaryDirectory(dir=output.scratch("lock").parent) as trial:
            report = write(Path(trial))
            if not _is_the_same(learnt, _described(Path(trial), learnt.has_digests), items):
                raise ZipaError(f"{folder} was adapted to other transcripts or audio; choose another --exp-dir")
    else:
        report = write(folder / "data")
    if report.total().kept < _LEAST_UTTERANCES or not all((folder / "data" / x).exists() for x in ("train", "dev")):
        raise ZipaError(f"too little to learn from and test on: {report.summary()}")
    return report


class _Data(NamedTuple):
    cuts: list[tuple[str, str, str]]
    has_digests: bool
    """The data of 0.2.0 has none to compare."""
    predates_notation: bool


def _data_in_use(folder: Path) -> _Data | None:
    """None before the first checkpoint, and for data that is damaged."""
    with suppress(ZipaError):
        provenance = read_provenance(folder / "data")
        if provenance and Checkpoints(folder).by_step() and not CutIndex(folder / "data/train").audio_sample.failed:
            return _described(folder / "data", provenance.format_version > 1)
    return None


def _described(data: Path, with_digests: bool) -> _Data:
    splits = [data / split for split in ("train", "dev") if (data / split).exists()]
    cuts = (cut for split in splits for cut in read_cuts(shards_of(split)))
    described = [(cut.id, cut.label, cut.audio.verify() if with_digests else "") for cut in cuts]
    provenance = read_provenance(data)
    settings = (
        [contents.settings.get("labelling", {}) for contents in provenance.contents.values()] if provenance else []
    )
    return _Data(described, with_digests, predates_notation=not any("notation" in own for own in settings))


def _is_the_same(learnt: _Data, found: _Data, items: Sequence[Utterance | Dropped]) -> bool:
    """Before 0.5.0, field marks and ordinary text gave other labels. A run of that time goes on with its own."""
    if not learnt.predates_notation:
        return learnt.cuts == found.cuts
    plain = [x for x in items if isinstance(x, Utterance) and x.ipa is not None and not read_ipa(x.ipa).changes]
    read_anew = {member_name(item.id) for item in items} - {member_name(item.id) for item in plain}
    return {cut for cut in learnt.cuts if cut[0] not in read_anew} == {
        cut for cut in found.cuts if cut[0] not in read_anew
    }


def _checked(item: Utterance | Dropped, notation: Notation) -> Utterance | Dropped:
    """Dropped if it is not IPA, whichever split it is in."""
    if isinstance(item, Dropped) or item.ipa is None:
        return item
    try:
        as_label(read_ipa(item.ipa, notation).complete().spoken)
    except LabelError as error:
        return Dropped(item.id, item.language, error.reason, error.detail)
    return item


def adapt(
    model: PhoneModel, folder: Path, overrides: Sequence[str], device: str, tune: str = "auto"
) -> tuple[Scores, Scores] | None:
    """The held-out scores before and after, or None if a signal stopped the training.

    `tune` is what learns: `all` of the model, or a `head` over its frozen encoder.
    """
    training, held_out = CutIndex(folder / "data/train"), CutIndex(folder / "data/dev")
    tokens = model.tokens.covering(cut.label for cut in training)
    if added := tokens.symbols[len(model.tokens) :]:
        log.info("new tokens: %s", " ".join("◌" * bool(unicodedata.combining(symbol)) + symbol for symbol in added))

    def scores(scored: PhoneModel, name: str) -> Scores:
        output = Output(folder / name, _COMMAND)
        return decode(Transcriber(TorchBackend(scored, device)), held_out, output, keep_tones=tokens.style.tones)[0]

    with join_world(device) as world:
        seconds, on_cpu = training.samples.sum() / SAMPLE_RATE, world.device.type == "cpu"
        settings = head_config if tunes_a_head(model, tune, on_cpu, folder) else whole_config
        config = settings(model, seconds, overrides, on_cpu)
        _write_start(_with_tokens(model, tokens), folder)
        if not train(config, Inputs(folder / "data", init=str(folder / "start")), folder, world):
            return None
    return scores(model, "before"), scores(open_model(folder), "after")


def _write_start(model: PhoneModel, folder: Path) -> None:
    has_begun = Checkpoints(folder).by_step() and (folder / "start").exists()
    if has_begun and model_digest(open_model(folder / "start")) != model_digest(model):
        raise ZipaError(f"{folder} was adapted from another model; choose another --exp-dir")
    with Output(folder, _COMMAND).replacing("start") as draft:
        save_model(model, draft / "start")


@torch.no_grad()
def _with_tokens(model: PhoneModel, tokens: TokenList) -> PhoneModel:
    """Wherever weights have an entry for each token, a new token starts as the mean of the old ones."""
    with torch.device("meta"):
        larger = PhoneModel(model.config, tokens)
    larger.encoder = model.encoder
    weights = model.state_dict()
    for name, wanted in larger.state_dict().items():
        for axis, (had, size) in enumerate(zip(weights[name].shape, wanted.shape, strict=True)):
            if size > had:
                mean = weights[name].narrow(axis, BLANK + 1, had - 1).mean(axis, keepdim=True)
                weights[name] = torch.cat([weights[name], *[mean] * (size - had)], axis)
    larger.load_state_dict(weights, assign=True)
    larger.sources = model.sources
    return larger
