"""From audio to IPA with ZIPA's shapes, beside the `zipformer` package and its ONNX exports, on the same weights.

The peers are lent our reader, filterbanks, batches and cuts at pauses, and hear no context around a cut.
"""

import copy
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile
import torch
from material import clips, joined, stand_in
from peer import PeerRecogniser, exported_peer, torch_peer
from timing import first_run, race, show

import zipa
from zipa.audio import SAMPLE_RATE
from zipa.audio.fbank import pad_waveforms
from zipa.inference.engine import TorchEngine
from zipa.inference.export import to_onnx
from zipa.inference.recogniser import Recogniser
from zipa.models.device import choose_device


@click.command()
@click.option("--config", "preset", default="cr-ctc-small")
@click.option("--device", "device_name", default="auto")
@click.option("--data", type=Path, help="Prepared speech. Default: noise.")
@click.option("--clips", "count", default=500, help="How many the folder has.")
@click.option("--minutes", default=60.0, help="The length of the long recording.")
@click.option("--rounds", default=1)
def main(preset: str, device_name: str, data: Path | None, count: int, minutes: float, rounds: int) -> None:
    device = choose_device(device_name)
    on_gpu = device.type == "cuda"
    model, trial = stand_in(preset, joined(data, 5), device=str(device)), clips(data, count if on_gpu else 12)

    def ours(precision: str) -> Callable[[list[Any]], list[str]]:
        engine = TorchEngine(copy.deepcopy(model), device, precision)
        engine.accelerate()
        recogniser = Recogniser(engine)
        return lambda audio: [result.text for result in recogniser.transcribe(audio)]

    def our_export(folder: Path) -> Callable[[list[Any]], list[str]]:
        recogniser = zipa.load(folder, precision="int8")
        return lambda audio: [result.text for result in recogniser.transcribe(audio)]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        makers: dict[str, Callable[[], Any]] = {}
        for precision in ("bf16", "fp32") if on_gpu else ("fp32", "int8"):
            makers[f"zipa {precision}"] = partial(ours, precision)
        if not on_gpu:
            to_onnx(model, folder / "ours", "int8")
            makers["zipa int8, exported"] = partial(our_export, folder / "ours")
            makers |= {
                f"ONNX {kind}": partial(PeerRecogniser, model, run)
                for kind, run in exported_peer(model, folder).items()
            }
        for precision in ("bf16", "fp32") if on_gpu else ("fp32",):
            makers[f"zipformer {precision}"] = partial(PeerRecogniser, model, partial(torch_peer, model, precision))
        rivals = {}
        for rival, make in makers.items():
            with first_run(rival, on_gpu):
                rivals[rival] = make()
                rivals[rival](trial)
        with torch.inference_mode():
            x, lengths = model.features(*(x.to(device) for x in pad_waveforms(trial[:1])))
            apart = TorchEngine(model, device).run(x, lengths, "ctc")[0] - torch_peer(model, "fp32")(x, lengths)[0]
        print(f"our log probabilities are within {apart.abs().max():.1g} of the peer's")

        def compare(title: str, waveforms: list[np.ndarray], repeats: int) -> None:
            audio: list[Any] = (
                waveforms if on_gpu else [_saved(x, folder / f"{i}.wav") for i, x in enumerate(waveforms)]
            )
            times = race({n: partial(run, audio) for n, run in rivals.items()}, repeats, warm_up=int(repeats > 3))
            seconds = sum(map(len, waveforms)) / SAMPLE_RATE
            show(f"{preset}, {title}, {seconds:.0f} s in all", "audio s/s", {n: seconds / t for n, t in times.items()})

        if not on_gpu:
            compare("one clip", [joined(data, 2)], 9)
            compare("a batch of 4 × 10 s", np.split(joined(data, 40), 4), rounds)
        compare(f"{count} clips", clips(data, count), rounds)
        compare("one recording", [joined(data, 60 * minutes)], rounds)


def _saved(waveform: np.ndarray, path: Path) -> Path:
    soundfile.write(path, waveform, SAMPLE_RATE)
    return path


if __name__ == "__main__":
    main()
