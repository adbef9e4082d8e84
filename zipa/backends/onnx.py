"""Running a model in ONNX Runtime, on a CPU."""

import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from zipa.audio.chunks import WHOLE_UP_TO_SECONDS
from zipa.backends.base import Backend, Batch, Batching, Timing
from zipa.ipa.tokens import TokenList
from zipa.onnx_runtime import Session
from zipa.search.options import HEADS, Head
from zipa.threads import allowed_threads

FORMAT_VERSION = 1
METADATA_KEY = "zipa"
_BATCH_SECONDS, _MOST_PADDING = 16, 0.05
_MOST_THREADS_FOR_A_BATCH = 16


class Description(msgspec.Struct):
    """What our exports say of themselves, beside icefall's metadata."""

    format_version: int
    features: str
    timing: Timing
    sources: list[dict[str, str]]
    digest: str
    """Of the model that was exported."""
    padding_matters: bool
    """It does in int8, where a whole batch shares one scale, and in other projects' exports."""
    tokens_digest: str = ""
    default_method: str = "greedy"
    whole_seconds: float = WHOLE_UP_TO_SECONDS


class EncoderGraph:
    """A file that takes features. It is opened for all cores, for one, or both, when each is first needed."""

    def __init__(self, path: Path, is_optimised: bool = False, for_one_job: bool = False) -> None:
        self.path, self._is_optimised, self._for_one_job = path, is_optimised, for_one_job
        self._sessions: dict[int, Session] = {}
        self._opening = threading.Lock()

    def session(self, has_all_cores: bool = True) -> Session:
        threads = min(allowed_threads(), _MOST_THREADS_FOR_A_BATCH) if has_all_cores else 1
        is_brief = self._for_one_job and has_all_cores  # a long job gives each core its own batches
        with self._opening:
            if threads in self._sessions:
                return self._sessions[threads]
            if self._sessions and not self.path.exists():  # a cache may be cleared while a program runs
                return next(iter(self._sessions.values()))
            self._sessions[threads] = Session(self.path, threads, self._is_optimised, packs=not is_brief)
            return self._sessions[threads]


class OnnxTransducerHead:
    def __init__(self, decoder: Path, joiner: Path) -> None:
        self._decoder, self.joiner = Session(decoder), Session(joiner)
        self.context = int(self._decoder.metadata.get("context_size", 2))
        self._decoder_in_int8, self._joiner_in_int8 = (".int8." in path.name for path in (decoder, joiner))

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        return _rows_apart(self._decoder, contexts) if self._decoder_in_int8 else self._decoder(contexts)[0]

    def join(self, from_encoder: np.ndarray, from_decoder: np.ndarray) -> np.ndarray:
        if self._joiner_in_int8:
            return _rows_apart(self.joiner, from_encoder, from_decoder)
        return self.joiner(from_encoder, from_decoder)[0]


def _rows_apart(session: Session, *inputs: np.ndarray) -> np.ndarray:
    """In int8, rows that are run together would share one scale."""
    return np.concatenate([session(*(x[row : row + 1] for x in inputs))[0] for row in range(len(inputs[0]))])


class OnnxBackend(Backend):
    device = "cpu"

    def __init__(
        self,
        graphs: dict[Head, EncoderGraph],
        transducer: OnnxTransducerHead | None,
        description: Description,
        tokens: TokenList,
        digest: Callable[[], str],
    ) -> None:
        self._graphs, self._description, self._digest = graphs, description, digest
        self.transducer, self.tokens = transducer, tokens
        self.timing, self.sources = description.timing, description.sources
        self.default_method, self.whole_seconds = description.default_method, description.whole_seconds
        self.heads = [head for head in HEADS if head in graphs]
        self.batching = Batching(_BATCH_SECONDS, _MOST_PADDING, lanes=allowed_threads())

    def encode(self, batch: Batch, head: Head) -> list[np.ndarray]:
        session = self._graphs[head].session(batch.has_all_cores)
        features = batch.features(self._description.features)
        if self._description.padding_matters:
            return [_run(session, [own])[0] for own in features]
        return _run(session, features)

    def digest(self) -> str:
        return self._digest()


def _run(session: Session, features: list[np.ndarray]) -> list[np.ndarray]:
    lengths = np.array([len(own) for own in features], np.int64)
    padded = np.zeros((len(features), lengths.max(), *features[0].shape[1:]), np.float32)
    for row, own in zip(padded, features, strict=True):
        row[: len(own)] = own
    frames, frame_counts = session(padded, lengths)
    return [row[:count] for row, count in zip(frames, frame_counts, strict=True)]
