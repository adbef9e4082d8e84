"""How far our phone boundaries are from those that phoneticians audited in VoxAngeles."""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from rapidfuzz.distance import Levenshtein

import zipa
from zipa.files import find_files
from zipa.formats.tiers import Interval, read_tiers
from zipa.formats.timed import Phone
from zipa.inference.recogniser import Recogniser
from zipa.ipa.normalise import normalise


def edges(phones: list[Interval] | list[Phone]) -> np.ndarray:
    return np.array([phone.start for phone in phones] + [phones[-1].end])


def placed(model: Recogniser, audio: Path, audited: list[Interval]) -> np.ndarray:
    """Each audited phone is given as a word, because some are two letters with no tie bar."""
    return edges(model.align(audio, " ".join(phone.label.replace(" ", "") for phone in audited), ipa=True).words)


@click.command()
@click.argument("model")
@click.argument("voxangeles", type=Path)
def main(model: str, voxangeles: Path) -> None:
    recogniser, left_out = zipa.load(model), 0
    errors: dict[str, list[float]] = defaultdict(list)
    paths = find_files(voxangeles, r".*\.(flac|wav)")
    for audio, heard in zip(paths, recogniser.transcribe(paths), strict=True):
        try:
            audited = read_tiers(audio.with_suffix(".TextGrid"))["phones"]
            truth = edges(audited)
            errors["align"] += list(placed(recogniser, audio, audited) - truth)
        except (zipa.ZipaError, LookupError, ValueError, OSError):  # no tier, or a label that is not IPA
            left_out += 1
            continue
        errors["even steps over the file"] += list(np.linspace(0, heard.seconds, len(truth)) - truth)
        runs = Levenshtein.editops([normalise(x.label).text for x in audited], [x.ipa for x in heard.phones])
        for i, j, size in runs.as_matching_blocks():
            errors["transcribe, starts of right phones"] += [
                heard.phones[j + k].start - truth[i + k] for k in range(size)
            ]
    print(f"{len(paths) - left_out} words, {left_out} left out")
    for name, signed in errors.items():
        apart = 1000 * np.abs(signed)
        shares = ", ".join(f"{np.mean(apart <= limit + 1e-6):.0%} within {limit} ms" for limit in (20, 50))
        print(
            f"{name}: {len(apart)} boundaries, median {np.median(apart):.0f} ms, mean {apart.mean():.0f} ms, {shares}"
        )


if __name__ == "__main__":
    main()
