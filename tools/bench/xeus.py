"""PhoneticXEUS's shape on a CPU, beside ESPnet's E-Branchformer at that size. Both have random weights."""

import copy
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import click
import torch
from material import joined
from timing import first_run, race, show

from zipa.backends.pytorch import TorchBackend
from zipa.inference.recogniser import Recogniser
from zipa.ipa.tokens import zipa_tokens
from zipa.models.branchformer import BranchformerConfig
from zipa.models.model import PhoneModel
from zipa.training.config import load_config


class Peer(torch.nn.Module):
    """The front end and the encoder alone, without conditioning or a search."""

    def __init__(self, shape: BranchformerConfig) -> None:
        sys.modules["typeguard"] = SimpleNamespace(typechecked=lambda function: function)  # type: ignore[assignment]
        from espnet2.asr.encoder.e_branchformer_encoder import EBranchformerEncoder
        from espnet2.asr.frontend.cnn import CNNFrontend

        super().__init__()
        self.front_end = CNNFrontend("layer_norm", "standard", bias=True, normalize_audio=True)
        self.projection = torch.nn.Linear(shape.front_end_dim, shape.dim)
        self.encoder = EBranchformerEncoder(
            shape.dim, shape.dim, shape.heads, "selfattn", "conv", num_blocks=shape.layers, input_layer=None,
            cgmlp_linear_units=2 * shape.gated_dim, cgmlp_conv_kernel=shape.kernel, use_ffn=True, macaron_ffn=True,
            linear_units=shape.feedforward_dim, merge_conv_kernel=shape.merge_kernel, use_flash_attn=False,
        )  # fmt: skip

    @torch.inference_mode()
    def forward(self, waveform: torch.Tensor) -> object:
        frames, lengths = self.front_end(waveform[None], torch.tensor([len(waveform)]))
        return self.encoder(self.projection(frames), lengths)


@click.command()
@click.option("--data", type=Path, help="Prepared speech. Default: noise.")
@click.option("--rounds", default=2)
def main(data: Path | None, rounds: int) -> None:
    config, trial = load_config("xeus-selfctc").model, joined(data, 2)
    assert isinstance(config.encoder, BranchformerConfig)
    model, rivals = PhoneModel(config, zipa_tokens()), {}
    for precision in ("fp32", "int8"):
        with first_run(name := f"zipa {precision}"):
            backend = TorchBackend(copy.deepcopy(model), "cpu", precision)
            backend.accelerate()
            rivals[name] = Recogniser(backend).transcribe
            rivals[name](trial)
    with first_run("ESPnet"):
        peer = Peer(config.encoder).eval()
        rivals["ESPnet"] = lambda waveform: peer(torch.from_numpy(waveform))  # type: ignore[assignment]
        rivals["ESPnet"](trial)
    for seconds in (2, 10):
        times = race({name: partial(run, joined(data, seconds)) for name, run in rivals.items()}, rounds, warm_up=0)
        show(f"PhoneticXEUS, one clip of {seconds} s", "audio s/s", {name: seconds / t for name, t in times.items()})


if __name__ == "__main__":
    main()
