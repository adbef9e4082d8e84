"""What a run learns from, as one digest that does not depend on where anything lies."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from zipa.audio import SAMPLE_RATE
from zipa.data.index import CutIndex
from zipa.data.manifests import CutManifest, read_manifest
from zipa.data.supervisions import placed_supervisions
from zipa.files import digest
from zipa.training.loader import Loader

FORMAT_VERSION = 4
"""Of checkpoints, and of `training.json`. It adds settings, among them `EFFECTS`."""
EFFECTS = frozenset(f"augment.{name}" for name in ("coloured_noise", "reverberation", "equaliser", "telephone"))
LAST_OLD_VERSION = 2
"""That of 0.3.0. Up to it, batches depended on the hardware, and presets had their `formerly` values."""


@dataclass(frozen=True)
class Identity:
    loaders: Sequence[Loader]
    symbols: Sequence[str]
    init: str | None
    """The digest of the model that the run starts from."""
    pretrained: str | None
    """The digest of the encoder that it starts from."""

    def digest(self, version: int) -> str:
        """As a checkpoint of this format version records it."""
        if version == 1:
            return digest([_labels_digest(loader.index) for loader in self.loaders], self.symbols, self.init)
        return digest([loader.digest() for loader in self.loaders], self.symbols, self.init, self.pretrained)


def _labels_digest(index: CutIndex) -> str:
    """Version 1 knew data by the id, the joined texts and the length of each line of its manifests."""
    content = hashlib.blake2b(digest_size=12)
    for cut in (cut for shard in index.shards for cut in read_manifest(shard.manifest)):
        if not (cut.custom and cut.custom.dropped):
            samples = round(cut.seconds * SAMPLE_RATE)
            content.update(b"%b\0%b\0%d\0" % (cut.id.encode(), _joined_texts(cut).encode(), samples))
    return content.hexdigest()


def _joined_texts(cut: CutManifest) -> str:
    timed = [(placed.start, placed.supervision.text) for placed in placed_supervisions(cut)] if cut.tracks else []
    timed += [(supervision.start or 0, supervision.text) for supervision in cut.supervisions]
    return " ".join(text for _, text in sorted(timed, key=lambda entry: entry[0]) if text)
