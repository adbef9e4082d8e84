"""How well speech is told from music and noise: by the voice detector, and by the rule that finds pauses.

DATA holds speechocean762 and voxangeles. DEBIAN is a folder into which these packages have been unpacked:
asterisk-moh-opsound-g722, frozen-bubble-data, ktuberling-data and lincity-ng-data.
"""

from pathlib import Path

import click
import numpy as np
from speech_material import PARTS, Material

from zipa.audio.cues import Cues
from zipa.audio.features import fbank
from zipa.inference.speech_marks import CLEAR_SPEECH, POSSIBLE_SPEECH, near_speech


def report(name: str, waveforms: list[np.ndarray], counted: list[np.ndarray], thresholds: tuple[float, ...]) -> None:
    """Each share is over the hops that are `counted`, and is a mean over the clips."""
    shares = []
    for waveform, hops in zip(waveforms, counted, strict=True):
        cues = Cues.of(waveform, fbank(waveform))
        kept = [near_speech(cues.speech, threshold) for threshold in thresholds]
        columns = np.array([*kept, near_speech(~cues.pauses()), cues.speech >= CLEAR_SPEECH])
        shares.append(columns[:, hops].mean(1))
    print(f"{name:28}{len(waveforms):6}" + "".join(f"{share:12.1%}" for share in np.mean(shares, 0)))


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("debian", type=Path)
@click.option("--part", type=click.Choice(PARTS), default="test")
@click.option("--clips", "count", default=200, help="Of each kind.")
@click.option("--threshold", "thresholds", multiple=True, type=float, default=[POSSIBLE_SPEECH])
def main(data: Path, debian: Path, part: str, count: int, thresholds: tuple[float, ...]) -> None:
    material = Material(data, debian, part, count)
    headings = [*(f"kept, {threshold:g}" for threshold in thresholds), "kept, rule", "clear"]
    print(f"{'':28}{'clips':>6}" + "".join(f"{heading:>12}" for heading in headings))
    for name, clips in material.speech().items():
        report(name, [clip.waveform for clip in clips], [np.flatnonzero(clip.spoken) for clip in clips], thresholds)
    for name, sounds in material.other_sounds().items():
        report(name, sounds, [np.arange(len(fbank(sound))) for sound in sounds], thresholds)


if __name__ == "__main__":
    main()
