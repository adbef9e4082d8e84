"""What the recogniser returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from zipa.audio.cues import Cues
from zipa.formats.timed import Phone
from zipa.inference.boundaries import with_boundaries


@dataclass(frozen=True)
class Transcription:
    text: str
    token_ids: list[int]
    """As the search gave them, with any that stand for no sound. After a vote, the first model's."""
    score: float
    seconds: float
    """The length of the recording."""
    marked: Callable[[], list[Phone]] = field(repr=False, compare=False)
    """Gives the phones, each lasting only the frame or two with which the model marked it."""
    cues: Cues = field(repr=False, compare=False)
    confidences: Callable[[], np.ndarray] = field(repr=False, compare=False)
    """Gives the model's confidence in each letter with its marks, in less time than `marked` takes."""
    alternatives: tuple[Transcription, ...] = ()
    """The rest of the n-best list, best first."""

    @cached_property
    def phones(self) -> list[Phone]:
        """Worked out on first use, because decoding and pseudo-labelling need only the text."""
        return with_boundaries(self.marked(), self.cues, self.seconds)
