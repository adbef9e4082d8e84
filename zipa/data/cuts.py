"""A cut: one utterance, with its label and its audio."""

from typing import Any

import msgspec

from zipa.data.lhotse_audio import LhotseAudio
from zipa.data.pointers import Excerpt
from zipa.data.spans import Span
from zipa.ipa.languages import UNKNOWN


class Cut(msgspec.Struct, array_like=True, gc=False):
    id: str
    audio: Excerpt | LhotseAudio
    label: str = ""
    language: str = UNKNOWN
    speaker: str | None = None
    supervision_id: str = ""
    custom: dict[str, Any] | None = None
    """The supervision's."""
    gender: str | None = None
    origins: tuple[Span, ...] = ()
    """The recordings that its audio was copied from."""
    weight: float = 1.0
    """How many times an epoch holds it."""
    fault: str = ""
    """Why it has no label, although its supervision has text."""

    @property
    def seconds(self) -> float:
        return self.audio.seconds

    @property
    def reference(self) -> str:
        """What to score against: the transcript as it was published, before it was normalised or withheld."""
        published = self.custom and self.custom.get("reference")
        return published if published and isinstance(published, str) else self.label

    @property
    def orthography(self) -> str:
        return str((self.custom and self.custom.get("orthographic")) or "")

    def spans(self, read_files: bool = True) -> list[Span]:
        """Every name that its audio goes by. Without `read_files`, a file with no recorded digest goes by its path."""
        return [*self.origins, *self.audio.spans(read_files)]
