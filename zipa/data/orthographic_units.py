"""Orthographic units, which hierarchical CTC's inner layers predict."""

import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np

from zipa.data.index import CutIndex
from zipa.errors import ZipaError
from zipa.ipa.tokens import train_sentencepiece

_MOST_SENTENCES = 200_000


def learn_spelling(index: CutIndex, units: int) -> bytes:
    """A SentencePiece model. It depends only on the data, so every rank and every resumption learns the same one."""
    rows = np.unique(np.linspace(0, len(index) - 1, _MOST_SENTENCES).astype(int)).tolist()
    if not (sentences := [text for row in rows if (text := index.cut(row).orthography)]):
        raise ZipaError(f"hierarchical CTC needs written text, but {index.source} has no custom.orthographic")
    return train_sentencepiece(map(_plain, sentences), units, character_coverage=0.995, num_threads=1)


def spell(model: bytes, text: str) -> list[int]:
    return _processor(model).encode(_plain(text))


def _plain(text: str) -> str:
    """Case and punctuation cannot be heard."""
    return "".join(c if c == "'" or unicodedata.category(c)[0] != "P" else " " for c in text.lower())


@lru_cache(maxsize=1)
def _processor(model: bytes) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_proto=model)
