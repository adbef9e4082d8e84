"""What a corpus reader gives."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from zipa.data.provenance import Source


@dataclass(frozen=True)
class Utterance:
    id: str
    split: str
    language: str
    audio: Path
    text: str
    """In the language's own spelling."""
    speaker: str | None = None


@dataclass(frozen=True)
class Dropped:
    """An item of the corpus that cannot be used, for the report."""

    id: str
    language: str
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Corpus:
    sources: list[Source]
    items: Iterable[Utterance | Dropped]


def split_for(key: str) -> str:
    """Put a tenth of all keys in `test` and a twentieth in `dev`. A key's split never depends on the other keys."""
    percentile = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) % 100
    return "test" if percentile < 10 else "dev" if percentile < 15 else "train"
