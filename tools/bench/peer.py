"""The `zipformer` package, by Zipformer's authors, set up to do the same work as one of our presets."""

import importlib
import importlib.util
import itertools
import logging
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.amp import custom_bwd, custom_fwd
from torch.nn.utils.rnn import pad_sequence

from zipa.audio.cutting import cut_at_pauses
from zipa.audio.features import MEL_BINS
from zipa.audio.read import read_audio
from zipa.audio.torch_features import pad_waveforms
from zipa.backends.base import Batching
from zipa.inference.batching import batches
from zipa.losses.transducer import transducer_losses
from zipa.models import icefall
from zipa.models.device import autocast
from zipa.models.model import ModelConfig, PhoneModel
from zipa.models.zipformer.config import ZipformerConfig
from zipa.training.config import TrainConfig

_BATCHING = {"cpu": Batching(24, 0.1, 1), "cuda": Batching(1000, 1.0, 1)}
Forward = Callable[[Tensor, Tensor], Any]
"""From features and their lengths to log probabilities and theirs."""


def peer_module(name: str) -> Any:
    """Import one module, without the package's `__init__` or the dependencies that a training step does not use."""
    if "zipformer" not in sys.modules:
        spec = importlib.util.find_spec("zipformer")
        if spec is None:
            sys.exit("the peer is missing: pip install --no-deps zipformer==0.1.3")
        sys.modules.update(
            zipformer=importlib.util.module_from_spec(spec), atdataset=MagicMock(), kaldialign=MagicMock()
        )
        if not torch.cuda.is_available():  # its own backward passes follow only CUDA's autocast
            on_cpu = {f.__name__: lambda device_type, f=f: f(device_type="cpu") for f in (custom_fwd, custom_bwd)}
            with patch.multiple(torch.amp, **on_cpu):  # type: ignore[call-overload]
                importlib.import_module("zipformer.modules.scaling")
    return importlib.import_module(f"zipformer.{name}")


def peer_model(config: ModelConfig, token_count: int) -> Any:
    shape, head = config.encoder, config.transducer
    assert isinstance(shape, ZipformerConfig)
    sizes = {
        "num_encoder_layers": shape.layers,
        "encoder_dim": shape.dims,
        "downsampling_factor": shape.downsampling,
        "feedforward_dim": shape.feedforward_dims,
        "encoder_unmasked_dim": shape.unmasked_dims,
        "num_heads": shape.heads,
        "cnn_module_kernel": shape.kernels,
        "query_head_dim": [shape.query_dim],
        "value_head_dim": [shape.value_dim],
        "chunk_size": [-1],
        "left_context_frames": [-1],
        "pos_head_dim": [shape.position_head_dim],
    }
    model = peer_module("modules.model").AsrModel(
        **{name: ",".join(map(str, values)) for name, values in sizes.items()},
        pos_dim=shape.position_dim,
        vocab_size=token_count,
        use_ctc=config.ctc,
        use_transducer=bool(head),
        **{"decoder_dim": head.decoder_dim, "joiner_dim": head.joiner_dim} if head else {},
    )
    if shape.output_downsampling == 1:
        model.encoder.downsample_output = torch.nn.Identity()
        model.encoder.register_forward_hook(lambda _, inputs, outputs: (outputs[0], inputs[1]))  # nor halve lengths
    model.forward_transducer = partial(_transducer_losses, model)
    return model


def _transducer_losses(
    model: Any, encoder_out: Tensor, encoder_out_lens: Tensor, y: list[list[int]], reduction: str, **settings: Any
) -> list[Tensor]:
    """The peer's own needs k2, which has no build for this torch. So it borrows ours, which is the faster."""
    labels = pad_sequence([torch.tensor(label) for label in y], batch_first=True).to(encoder_out.device)
    sizes = torch.tensor([len(label) for label in y], device=labels.device)
    states, joiner = model.decoder(F.pad(labels, (1, 0))), model.joiner

    def join(ranges: Tensor) -> Tensor:
        in_range = joiner.decoder_proj(states)[torch.arange(len(y), device=labels.device)[:, None, None], ranges]
        return joiner(joiner.encoder_proj(encoder_out)[:, :, None], in_range, project_input=False)

    am, lm = model.simple_am_proj(encoder_out), model.simple_lm_proj(states)
    return [loss.sum() for loss in transducer_losses(am, lm, join, labels, encoder_out_lens, sizes, **settings)]


def peer_learner(
    config: TrainConfig, token_count: int, device: torch.device, batch_count: float
) -> Callable[[Tensor, Tensor, list[list[int]]], None]:
    """A function that makes one step on features, their lengths and their labels."""
    with device:
        model, loss = peer_model(config.model, token_count).to(device), config.loss
    for module in model.modules():
        if hasattr(module, "batch_count"):
            module.batch_count = batch_count
    groups = peer_module("utils.utils").get_parameter_groups_with_lrs(model, lr=1e-3, include_names=True)
    optimiser = peer_module("modules.optim").ScaledAdam(groups, clipping_scale=config.optimiser.clipping)

    def step(features: Tensor, lengths: Tensor, labels: list[list[int]]) -> None:
        with autocast(device, config.precision):
            simple, pruned, ctc, _, consistency = model(
                features, lengths, list(labels), loss.prune_range, loss.am_scale, loss.lm_scale, config.model.ctc
            )
        (ctc + loss.consistency * consistency if config.model.ctc else loss.simple * simple + pruned).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def _with_our_weights(ours: PhoneModel) -> Any:
    with next(ours.parameters()).device:
        model = peer_model(ours.config, len(ours.tokens)).eval()
    state = icefall.state_dict(ours)
    del state["encoder.downsample_output.bias"]
    model.load_state_dict(state)
    return model


def torch_peer(ours: PhoneModel, precision: str) -> Forward:
    device = next(ours.parameters()).device
    model = _with_our_weights(ours).to(device)

    def forward(features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        with autocast(device, precision):
            frames, lengths = model.forward_encoder(features, lengths)
            return model.ctc_output(frames), lengths

    return forward


def exported_peer(ours: PhoneModel, folder: Path) -> dict[str, Callable[[], Forward]]:
    """Export the peer with its own recipe's settings. Returns a function to open each file."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    model = _with_our_weights(ours)
    wrapper = peer_module("modules.model").OnnxCtcWrapper(model.encoder, model.encoder_embed, model.ctc_output)
    example = torch.zeros(1, 100, MEL_BINS), torch.tensor([100])
    axes = {"x": {0: "N", 1: "T"}, "x_lens": {0: "N"}, "log_probs": {0: "N", 1: "U"}, "log_probs_len": {0: "N"}}
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        names = {"input_names": list(axes)[:2], "output_names": list(axes)[2:], "dynamic_axes": axes}
        torch.onnx.export(wrapper.eval(), example, str(folder / "model.onnx"), opset_version=13, dynamo=False, **names)  # type: ignore[arg-type]
    quantize_dynamic(folder / "model.onnx", folder / "model.int8.onnx", ["MatMul"])
    ours.tokens.save(folder / "tokens.txt")

    def opened(name: str) -> Forward:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(folder / name, options)
        return lambda x, lengths: map(torch.from_numpy, session.run(None, {"x": x.numpy(), "x_lens": lengths.numpy()}))

    return {"fp32": partial(opened, "model.onnx"), "int8": partial(opened, "model.int8.onnx")}


class PeerRecogniser:
    """Greedy CTC search around another implementation of `ours`."""

    def __init__(self, ours: PhoneModel, make: Callable[[], Forward]) -> None:
        self._ours, self._forward, self._device = ours, make(), next(ours.parameters()).device

    @torch.inference_mode()
    def __call__(self, audio: list[Any]) -> list[str]:
        owners, pieces = [], []
        for number, item in enumerate(audio):
            waveform = read_audio(item) if isinstance(item, Path) else item
            for start, end in itertools.pairwise(cut_at_pauses(waveform)):
                owners.append(number)
                pieces.append(waveform[start:end])
        kind, heard = self._device.type, {}
        for batch in batches(list(map(len, pieces)), _BATCHING[kind]):
            padded = pad_waveforms([pieces[i] for i in batch], kind == "cuda")
            log_probs, lengths = self._forward(*self._ours.features(*(x.to(self._device) for x in padded)))
            for i, path, length in zip(batch, log_probs.argmax(-1).tolist(), lengths.tolist(), strict=True):
                heard[i] = "".join(self._ours.tokens.spellings[token] for token, _ in itertools.groupby(path[:length]))
        texts = [""] * len(audio)
        for i, owner in enumerate(owners):
            texts[owner] += heard[i]
        return texts
