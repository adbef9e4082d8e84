"""Models on the Hugging Face hub."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zipa.console import log, shows_progress
from zipa.data.provenance import is_non_commercial
from zipa.errors import ZipaError, unknown
from zipa.hub import cached_snapshot, reaching


class Release(NamedTuple):
    repository: str
    licence: str = "unknown"
    files: tuple[str, ...] = ("*.pth", "tokens.txt", "config.json", "model.safetensors")
    """What to fetch. The first pattern is that of a checkpoint."""


_OPEN, _NON_COMMERCIAL = "CC-BY-4.0", "CC-BY-NC-SA-4.0"
RELEASES = {
    "zipa-cr-small": Release("anyspeech/zipa-small-crctc-500k", _OPEN),
    "zipa-cr-large": Release("anyspeech/zipa-large-crctc-500k", _OPEN),
    "zipa-t-small": Release("anyspeech/zipa-small-noncausal-500k", _OPEN),
    "zipa-t-large": Release("anyspeech/zipa-large-noncausal-500k", _OPEN),
    "zipa-cr-ns-small": Release("anyspeech/zipa-small-crctc-ns-700k", _NON_COMMERCIAL),
    "zipa-cr-ns-large": Release("anyspeech/zipa-large-crctc-ns-800k", _NON_COMMERCIAL),
    "zipa-cr-ns-small-no-diacritics": Release("anyspeech/zipa-small-crctc-ns-no-diacritics-700k", _NON_COMMERCIAL),
    "zipa-cr-ns-large-no-diacritics": Release("anyspeech/zipa-large-crctc-ns-no-diacritics-780k", _NON_COMMERCIAL),
    "phonetic-xeus": Release("changelinglab/PhoneticXeus", _NON_COMMERCIAL, ("*state_dict.pt", "ipa_vocab.json")),
}
XEUS = Release("espnet/xeus", _NON_COMMERCIAL, ("*.pth",))
_ADVICE = (
    "download it by other means, and pass its folder or its .pth file as the model; "
    "or pass egs/open/pretrained from zipa's repository, which downloads only openai/whisper-small"
)
_STUDENT_FILE = re.compile(r"zipa[_-](small|large)[_-]crctc.*[_-](extended|scale|ns)[_-]")


def release_behind(names: Sequence[str], is_xeus: bool) -> Release | None:
    """The release that a file is, going by its own name and those of its folders."""
    if is_xeus:  # every checkpoint in that layout descends from XEUS
        return RELEASES["phonetic-xeus"] if any("phoneticxeus" in name.lower() for name in names) else XEUS
    folders = {own.removeprefix("models--anyspeech--") for own in names}
    fitting = [release for name, release in RELEASES.items() if {name, release.repository.partition("/")[2]} & folders]
    fitting += [RELEASES[f"zipa-cr-ns-{found[1]}"] for found in map(_STUDENT_FILE.search, names) if found]
    return max(fitting, key=lambda release: is_non_commercial(release.licence), default=None)


def release_named(name: str) -> Release:
    """For a name that is not a path on the disk."""
    by_repository = {release.repository: release for release in RELEASES.values()}
    if name in RELEASES or name in by_repository:
        return RELEASES.get(name) or by_repository[name]
    if name.lower().startswith("zipa-") and "/" not in name and not Path(name).suffix:
        raise unknown("model", name, RELEASES)
    # A mistyped path is not sent to the hub.
    if (
        re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)
        and not Path(name).parent.exists()
        and not name.endswith((".pt", ".pth"))
    ):
        return Release(name)
    raise ZipaError(f"there is no model at {name}")


def fetch(release: Release) -> Path:
    """The model's folder or checkpoint file. Once it is in the hub's cache, the network is not used."""
    if (snapshot := cached_snapshot(release.repository)) and (found := _model_in(snapshot, release)):
        return found

    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import enable_progress_bars

    terms = release.licence + ", for non-commercial use only" * is_non_commercial(release.licence)
    log.info("downloading %s (licence: %s)", release.repository, terms)
    with reaching(release.repository, _ADVICE):
        if shows_progress():
            enable_progress_bars()
        snapshot = Path(snapshot_download(release.repository, allow_patterns=list(release.files)))
    if not (found := _model_in(snapshot, release)):
        raise ZipaError(f"{release.repository} holds no checkpoint and no zipa model")
    return found


def _model_in(folder: Path, release: Release) -> Path | None:
    if checkpoints := sorted(folder.rglob(release.files[0]), key=lambda path: ("old" not in path.name, path)):
        return checkpoints[-1]
    is_ours = all((folder / name).exists() for name in ("tokens.txt", "config.json", "model.safetensors"))
    return folder if is_ours else None
