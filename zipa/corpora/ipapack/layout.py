"""Which of the release's folders hold what."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from zipa.errors import unknown

REPOSITORIES = [f"anyspeech/ipapack_plus_{number}" for number in range(1, 7)]
FLAT = "filtered"
"""The subset that stands for shards in no `<subset>_shar` folder: the paper's filtered training set."""
NEVER_USED = "magicdata"


def subset_of(folder: PurePath) -> str:
    return next((part.removesuffix("_shar") for part in folder.parts if part.endswith("_shar")), FLAT)


def role_of(folder: PurePath) -> str:
    """`train`, `dev` or `test`. As in ZIPA, a word anywhere in the path keeps a folder out of training."""
    path = folder.as_posix().lower()
    return "test" if re.search("test|doreco", path) else "dev" if re.search(r"dev|valid(?!ated)", path) else "train"


def split_of(folder: PurePath) -> str:
    """`train`, or a held-out set such as `mls_dutch-test`, `librispeech-dev-clean` or `doreco`."""
    subset, role = subset_of(folder), role_of(folder)
    if role == "train" or subset == FLAT:
        return role
    return {"doreco": "doreco", "librispeech": f"librispeech-{folder.name}"}.get(subset, f"{subset}-{role}")


def choose(folders: Iterable[PurePath], subsets: Sequence[str], roles: Sequence[str]) -> set[PurePath]:
    """The folders that belong to any of `subsets` and have any of `roles`. `mls` stands for all of `mls_*`."""
    names = {folder: {subset_of(folder), subset_of(folder).partition("_")[0]} for folder in folders}
    known = set().union(*names.values())
    for subset in subsets:
        if known and subset not in known:
            raise unknown("subset", subset, known)
    return {
        folder
        for folder, own in names.items()
        if (not subsets or own & set(subsets)) and (not roles or role_of(folder) in roles) and NEVER_USED not in own
    }
