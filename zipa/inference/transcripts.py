"""Plain transcripts of whole waveforms, for scoring."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from zipa.errors import AudioError
from zipa.inference.pipeline import Request, loaded
from zipa.inference.transcriber import Transcriber, search_each


class Transcript(NamedTuple):
    text: str
    score: float


def transcripts_of[Key](
    transcriber: Transcriber, keys: Iterable[Key], load: Callable[[Key], np.ndarray]
) -> Iterator[tuple[Key, list[Transcript] | AudioError]]:
    """Each key in order, with its n-best list."""
    requests = (Request(key, loaded(partial(load, key))) for key in keys)
    for key, searched in search_each([transcriber], requests):
        if isinstance(searched, AudioError):
            yield key, searched
        else:
            yield key, [Transcript(transcriber.detokeniser.text(found), found.score) for found in searched.by_model[0]]
