"""What the name of a split says of its use."""

import re
from functools import cache

from zipa.errors import ZipaError

_WORDS = {
    "test": r"test|testing|testset|eval|evaluation|tst|et0\d|held[-_ ]?out",
    "dev": r"dev|devel|development|devset|val|valid|validation|dt0\d",
    "train": r"train|training|trainset|trn|tr0\d",
}
_EXCLUDED = re.compile(r"(?<![a-z])(no|without)[-_ ]?(dev|test)", re.I)
"""As in ESPnet's `train_no_dev`."""


def split_named(name: str) -> str | None:
    """The split that a file or folder name stands for, if any."""
    name = _EXCLUDED.sub("", name)
    fitting = (split for split, words in _WORDS.items() if re.search(f"(?<![a-z])({words})(?![a-z])", name, re.I))
    return next(fitting, None)


@cache
def is_training(split: str) -> bool:
    """Of a prepared folder's splits. All the others are held out."""
    return split.startswith("train") and split_named(split) not in ("dev", "test")


def check_split_name(split: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]*", split) or split.endswith((".json", ".html")):
        raise ZipaError(f"'{split}' cannot be the name of a split; use letters, digits and hyphens")
