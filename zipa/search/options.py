"""The choices that a user makes about decoding."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from zipa.errors import ZipaError, unknown

Head = Literal["transducer", "joint", "ctc"]
HEADS: tuple[Head, ...] = get_args(Head)
METHODS = ("greedy", "beam", "mbr")
WIDEST_BEAM = 4096


@dataclass(frozen=True)
class DecodeOptions:
    method: str | None = None
    """`greedy`, `beam`, or `mbr` for the least expected feature distance, which needs a CTC head. By default the
    model's own, and greedy if only a search is at hand."""
    beam_size: int = 4
    """The hypotheses that a beam keeps; never fewer than `nbest`."""
    blank_penalty: float = 0.0
    """Taken from the blank's log probability while searching. Above 0, a model writes more phones."""
    nbest: int = 1
    """With a beam, how many hypotheses to return."""
    inventory: tuple[str, ...] | None = None
    """The only phones that may be written. With it, `greedy` takes a beam, as it could begin a phone that it cannot
    finish."""
    head: Head | None = None
    """By default the first that the model has, or `ctc` for `mbr`. `joint` ranks CTC's beam with the attention
    decoder, even if the method is `greedy`."""

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise unknown("method", str(self.method), METHODS)
        if not (1 <= self.beam_size <= WIDEST_BEAM and 1 <= self.nbest <= WIDEST_BEAM):
            raise ZipaError(f"the beam size and nbest must be from 1 to {WIDEST_BEAM}")
        if self.nbest > 1 and self.method != "beam":
            search = self.method or "the default"
            raise ZipaError(f"{search} search gives one result; for an n-best list choose the method 'beam'")
        if not math.isfinite(self.blank_penalty):
            raise ZipaError("the blank penalty must be a finite number")
        if self.head not in (None, *HEADS):
            raise unknown("head", str(self.head), HEADS)
        if self.method == "mbr" and self.head not in (None, "ctc"):
            raise ZipaError(f"the method 'mbr' works only with the ctc head, not with '{self.head}'")

    @property
    def beam_width(self) -> int:
        """The hypotheses that a beam search keeps. With an inventory, one more can be in the middle of a phone."""
        return max(self.beam_size, self.nbest, 1 if self.inventory is None else 2)
