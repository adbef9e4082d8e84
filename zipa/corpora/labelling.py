"""The label that is stored for a transcript."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from zipa.data.splits import is_training
from zipa.errors import LabelError
from zipa.files import digest
from zipa.ipa.normalise import PLAIN, Style, as_label, normalise, segment
from zipa.ipa.notation import GUESSED, Notation
from zipa.ipa.powsm import powsm_label
from zipa.ipa.symbols import describe


class Label(NamedTuple):
    text: str
    changes: Counter[str]
    custom: dict[str, str]
    """For the supervision's `custom`."""


@dataclass(frozen=True)
class Labelling:
    style: Style = PLAIN
    paper_filters: bool = False
    """ZIPA's limits on training cuts."""
    withhold: float = 0.0
    """The percentage of training utterances to treat as having no transcript."""
    pool: bool = False
    """Write the training speech that has no usable transcript, without labels, and nothing else."""
    powsm: bool = False
    """Give training and dev labels POWSM's style."""
    notation: Notation = GUESSED
    max_seconds: float | None = None
    """Of a cut with a label."""
    max_phone_rate: float | None = None
    """In phones a second. A label that implies faster speech holds more than was said."""

    def described(self) -> dict[str, Any]:
        notation = {mark: meaning for mark, meaning in asdict(self.notation).items() if meaning}
        return asdict(self) | {"style": {"ties": self.style.ties, "tones": self.style.tones}, "notation": notation}

    def restyled(self, ipa: str, language: str, split: str) -> str:
        return powsm_label(ipa, language) if self.powsm and split.startswith(("train", "dev")) else ipa

    def stored_label(self, name: str, ipa: str | LabelError, language: str, split: str, given: bool) -> Label:
        """As `label`, but taking account of `withhold` and `pool`. A withheld label is kept as the reference."""
        try:
            if isinstance(ipa, LabelError):
                raise ipa
            label = self.label(self.restyled(ipa, language, split), split, given)
        except LabelError:
            if self.pool:
                return Label("", Counter(), {})
            raise
        withheld = is_training(split) and int(digest(name), 16) % 10_000 < 100 * self.withhold
        if withheld != self.pool:
            raise LabelError("withheld" if withheld else "has a transcript")
        return (
            Label("", Counter(), {"reference": label.text})
            if withheld
            else label._replace(custom={"original": ipa} | label.custom)
        )

    def label(self, ipa: str, split: str, given: bool) -> Label:
        """A held-out transcript that was `given` as IPA is a benchmark's: it is always kept, and also as published."""
        if is_training(split) or not given:
            label = as_label(ipa, self.style)
            return Label(label.text, label.changes, {})
        label = normalise(ipa, self.style)
        if not label.text:
            raise LabelError("empty label")
        label.changes.update({f"not IPA, kept: {describe(c)}": count for c, count in label.foreign.items()})
        return Label(label.text, label.changes, {"reference": ipa} if ipa != label.text else {})

    def check_length(self, text: str, seconds: float, split: str) -> None:
        if self.paper_filters and is_training(split) and not self.pool:
            check_paper_limits(text, seconds)
        if text and self.max_seconds and seconds > self.max_seconds:
            raise LabelError(f"over {self.max_seconds:g} s long", f"{seconds:.2f} s")
        if self.max_phone_rate and (phones := len(segment(text.replace(" ", "")))) > self.max_phone_rate * seconds:
            raise LabelError("more phones than can have been said", f"{phones} in {seconds:.2f} s")


def check_paper_limits(text: str, seconds: float, most_frames: float = 0.9) -> None:
    """Raise `LabelError` unless ZIPA would train on the cut. `most_frames` is the share that may have a token."""
    tokens = len(text) - text.count(" ")  # ZIPA's tokens are single characters
    if not 1 <= seconds <= 24:
        raise LabelError("not 1 to 24 s long", f"{seconds:.2f} s")
    if not 5 <= tokens <= 512:
        raise LabelError("not 5 to 512 tokens long", str(tokens))
    if tokens > most_frames * 50 * seconds:
        raise LabelError(f"tokens on over {most_frames:.0%} of frames", f"{tokens} in {seconds:.2f} s")
