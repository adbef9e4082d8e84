"""Scoring the dev set during training, and keeping the model that scores best."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from zipa.backends.pytorch import TorchBackend
from zipa.console import log
from zipa.data.index import CutIndex
from zipa.errors import AudioError, ZipaError, some
from zipa.files import flush_to_disk, read_versioned, write_json
from zipa.inference.transcriber import Transcriber
from zipa.inference.transcripts import transcripts_of
from zipa.models.model import PhoneModel
from zipa.models.store import save_model
from zipa.outputs import Output
from zipa.scoring.score import Comparison
from zipa.training.world import World

BEST = "best"
_SCORE, _FORMAT_VERSION = "validation.json", 1
_SAMPLES_SHOWN = 8


class Validation(NamedTuple):
    scores: dict[str, float]
    samples: list[tuple[str, str, str]]
    """A few cuts' ids, references and hypotheses."""


def validate(model: PhoneModel, dev: CutIndex, precision: str, world: World) -> Validation | None:
    """All ranks take part. Only the leader gets a result, and only if some cut could be read."""
    transcriber = Transcriber(TorchBackend(model, world.device, precision))
    own = (row for row in range(world.rank, len(dev), world.size) if dev.label(row))
    results = transcripts_of(transcriber, own, dev.audio)
    own_texts = {row: ranked[0].text for row, ranked in results if not isinstance(ranked, AudioError)}
    texts = dict(sorted(item for part in world.gather(own_texts) for item in part.items()))
    if not world.leads:
        return None
    if lost := [cut.id for row, cut in enumerate(dev) if cut.label and row not in texts]:
        log.warning("validating without %d cuts of %s, which are unreadable: %s", len(lost), dev.source, some(lost, 3))
    if not texts:
        return None
    references = {str(row): dev.label(row) for row in texts}
    hypotheses = {str(row): text for row, text in texts.items()}
    scores = Comparison(references, hypotheses, keep_tones=model.tokens.style.tones).scores()
    shown = list(texts)[:: -(-len(texts) // _SAMPLES_SHOWN)]
    return Validation(
        {f"dev_{name}": scores[name] for name in ("per", "pfer", "utterances") if scores[name] is not None},
        [(dev.id(row), dev.label(row), texts[row]) for row in shown],
    )


class _Score(msgspec.Struct):
    step: int
    dev_per: float
    dev_digest: str
    format_version: int


class BestModel:
    """An experiment's `best/`. It holds its own score, so that resuming needs nothing else."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def offer(self, model: PhoneModel, step: int, dev_per: float, dev: CutIndex) -> None:
        """Keep it if it is better, or if the dev set has changed. Training is not stopped if it cannot be kept."""
        best = _read_score(self._output.folder / BEST / _SCORE)
        if best and best.dev_digest == dev.content_digest and best.dev_per <= dev_per:
            return
        score = _Score(step, dev_per, dev.content_digest, _FORMAT_VERSION)
        try:
            with self._output.replacing(BEST) as draft:
                save_model(model, draft / BEST)
                write_json(draft / BEST / _SCORE, msgspec.to_builtins(score))
                flush_to_disk(draft / BEST)
        except (ZipaError, OSError) as error:
            log.warning("step %d has the best dev PER, but is not kept: %s", step, error)


def _read_score(path: Path) -> _Score | None:
    try:
        return read_versioned(path, _Score, _FORMAT_VERSION)
    except (ZipaError, OSError):
        return None
