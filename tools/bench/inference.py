"""From audio to IPA with ZIPA's shapes, beside the `zipformer` package and its ONNX exports, on the same weights.

Ours is `zipa.load(...).transcribe` with default settings. The peers have no such function, so they use our code to
read, cut and batch the audio and to compute filterbanks. They do not overlap their chunks, or look for speech.
"""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile
from material import clips, joined, stand_in
from peer import PeerRecogniser, exported_peer, torch_peer
from timing import first_run, race, show

import zipa
from zipa.audio import SAMPLE_RATE
from zipa.backends.pytorch import TorchBackend
from zipa.inference.transcriber import Transcriber
from zipa.inference.transcripts import Transcript, transcripts_of
from zipa.models.device import choose_device
from zipa.models.store import open_model, save_model

type Rival = Callable[[list[Any]], list[str]]


def ours(folder: Path, device: str, precision: str) -> Rival:
    recogniser = zipa.load(folder, device, precision)
    return lambda audio: [result.text for result in recogniser.transcribe(audio)]


def text_only(folder: Path, device: str, precision: str, is_compiled: bool = False) -> Rival:
    """As `zipa decode` and `zipa pseudo-label` run a model. They compile it once they have run many hours."""
    backend = TorchBackend(open_model(folder), device, precision)
    if is_compiled:
        backend.accelerate()
    transcriber = Transcriber(backend)

    def texts(audio: list[np.ndarray]) -> list[str]:
        found = (ranked for _, ranked in transcripts_of(transcriber, audio, lambda waveform: waveform))
        return [best.text for (best,) in found if isinstance(best, Transcript)]  # type: ignore[misc]

    return texts


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--device", "device_name", default="auto")
@click.option("--precision", "precisions", multiple=True, help="Default: int8 and fp32, or on a GPU bf16 and fp32.")
@click.option("--compiled", is_flag=True, help="On a GPU, also time the compiled model.")
@click.option("--data", type=Path, help="Prepared speech. Default: noise.")
@click.option("--clips", "count", default=200, help="How many the folder has.")
@click.option("--minutes", default=20.0, help="The length of the long recording.")
@click.option("--rounds", default=3)
def main(
    preset: str,
    device_name: str,
    precisions: tuple[str, ...],
    compiled: bool,
    data: Path | None,
    count: int,
    minutes: float,
    rounds: int,
) -> None:
    device = str(choose_device(device_name))
    on_gpu = device != "cpu"
    model = stand_in(preset, joined(data, 5), device=device)
    work = {
        "one clip": [joined(data, 2)],
        f"{count} clips": clips(data, count),
        "one recording": [joined(data, 60 * minutes)],
    }

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["ZIPA_CACHE"] = str(folder / "cache")
        save_model(model, folder / "ours")
        exports = {} if on_gpu else exported_peer(model, folder)
        for precision in precisions or (("bf16", "fp32") if on_gpu else ("int8", "fp32")):
            arguments = folder / "ours", device, precision
            makers: dict[str, Callable[[], Rival]] = {"zipa": partial(ours, *arguments)}
            if on_gpu:
                makers["zipa, text only"] = partial(text_only, *arguments)
                if compiled:
                    makers["zipa, text only, compiled"] = partial(text_only, *arguments, is_compiled=True)
            else:
                makers["ONNX export"] = partial(PeerRecogniser, model, exports[precision])
            if precision != "int8":
                makers["zipformer"] = partial(PeerRecogniser, model, partial(torch_peer, model, precision))
            rivals = {}
            for rival, make in makers.items():
                with first_run(rival, on_gpu):
                    rivals[rival] = make()
                    rivals[rival](clips(data, count if on_gpu else 12))
            for title, waveforms in work.items():
                audio = waveforms if on_gpu else [_saved(x, folder / f"{i}.wav") for i, x in enumerate(waveforms)]
                seconds = sum(map(len, waveforms)) / SAMPLE_RATE
                is_short = title == "one clip"
                calls = {rival: partial(run, audio) for rival, run in rivals.items()}
                times = race(calls, 21 if is_short else rounds, warm_up=int(is_short))
                rates = {rival: seconds / time for rival, time in times.items()}
                show(f"{preset}, {precision}, {title}, {seconds:.0f} s in all", "audio s/s", rates)


def _saved(waveform: np.ndarray, path: Path) -> Path:
    soundfile.write(path, waveform, SAMPLE_RATE)
    return path


if __name__ == "__main__":
    main()
