"""Any wav2vec2-type model of Transformers (XLS-R, MMS, HuBERT, WavLM) as an encoder. Its own forward pass is used."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from zipa.audio.torch_features import Waveform
from zipa.errors import ZipaError
from zipa.hub import reaching, without_hub_bars
from zipa.models.encoder import Encoder, Tap, convolved_lengths, valid_frames
from zipa.settings import Settings

# Their masking and layer skipping draw on the host, and leave parameters without gradients.
_WITHOUT = {"layerdrop": 0.0, "apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}


class HuggingFaceConfig(Settings, frozen=True, tag="hugging-face", tag_field="kind"):
    settings: str
    """Transformers' whole configuration, as JSON, so that a saved model needs no hub."""
    normalise: bool = True


def read_pretrained(name: str) -> tuple[HuggingFaceConfig, dict[str, Tensor]]:
    """The architecture and weights of a `HuggingFace` encoder, from a folder or the hub."""
    with _quiet_transformers():
        try:  # a compute node may have no network, and then waits long for it
            return _read(name, local_files_only=True)
        except ZipaError:
            return _read(name)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """It would list the weights that an encoder does not use. Its settings are the whole process's."""
    from transformers import logging

    with without_hub_bars(), ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        logging.set_verbosity_error()
        yield


def _read(name: str, local_files_only: bool = False) -> tuple[HuggingFaceConfig, dict[str, Tensor]]:
    import transformers

    with reaching(name, "pass a folder that holds the model"):
        settings = transformers.AutoConfig.from_pretrained(name, local_files_only=local_files_only)
        if (
            not hasattr(settings, "conv_stride")
            or getattr(settings, "add_adapter", False)
            or hasattr(settings, "squeeze_factor")
        ):
            raise ZipaError(f"{name} is a {settings.model_type} model, not one of the wav2vec2 type")
        settings.update(_WITHOUT)
        model = transformers.AutoModel.from_pretrained(name, config=settings, local_files_only=local_files_only)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, local_files_only=local_files_only)
    kept = {
        key: value for key, value in settings.to_dict().items() if key not in ("transformers_version", "_name_or_path")
    }
    weights = {f"model.{key}": tensor for key, tensor in model.state_dict().items()}
    return HuggingFaceConfig(json.dumps(kept, sort_keys=True), extractor.do_normalize), weights


class _OwnLengthNorm(nn.Module):
    """Stands in for the group norm of the base models, which would average over padding."""

    lengths: Tensor

    def __init__(self, norm: nn.GroupNorm) -> None:
        super().__init__()
        self.weight, self.bias, self.epsilon = norm.weight, norm.bias, norm.eps

    def forward(self, x: Tensor) -> Tensor:
        shares = (valid_frames(self.lengths, x.shape[-1]) / self.lengths[:, None])[..., None]
        with torch.autocast(x.device.type, enabled=False):
            centred = x.float() - x.float() @ shares
            scale = self.weight[:, None] * (centred.square() @ shares + self.epsilon).rsqrt()
        return torch.addcmul(self.bias[:, None], centred, scale)


class HuggingFace(Encoder):
    """Its stages are its Transformer layers."""

    def __init__(self, config: HuggingFaceConfig) -> None:
        import transformers

        super().__init__()
        settings = transformers.AutoConfig.for_model(**json.loads(config.settings))
        self.model: Any = transformers.AutoModel.from_config(settings)
        self.features = Waveform(config.normalise)
        self._shapes = tuple(zip(settings.conv_kernel, settings.conv_stride, strict=True))
        self.output_dim, self.stage_dims = settings.hidden_size, (settings.hidden_size,) * settings.num_hidden_layers
        self.frame_samples = self.period_samples = math.prod(settings.conv_stride)
        self.first_frame_seconds = 0.0025
        extractor = self.model.feature_extractor
        extractor._requires_grad = False  # or it asks for the waveform's gradient, even when it is frozen
        if isinstance(norm := getattr(extractor.conv_layers[0], "layer_norm", None), nn.GroupNorm):
            extractor.conv_layers[0].layer_norm = _OwnLengthNorm(norm)

    @property
    def front_end(self) -> nn.Module:  # type: ignore[override]
        return self.model.feature_extractor

    def forward(self, features: Tensor, lengths: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor]:
        frames = self.output_lengths(lengths)

        def after_layer(number: int, _layer: nn.Module, _inputs: object, output: Any) -> Any:
            assert tap
            return (
                (tap(number, output[0], frames), *output[1:])
                if isinstance(output, tuple)
                else tap(number, output, frames)
            )

        if isinstance(norm := getattr(self.model.feature_extractor.conv_layers[0], "layer_norm", None), _OwnLengthNorm):
            norm.lengths = convolved_lengths(lengths, self._shapes[:1])
        with ExitStack() as hooks:
            for number, layer in enumerate(self.model.encoder.layers if tap else (), start=1):
                hooks.enter_context(layer.register_forward_hook(partial(after_layer, number)))
            return self.model(features, attention_mask=valid_frames(lengths, features.shape[1]).long())[0], frames

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return convolved_lengths(lengths, self._shapes)

    def blocks(self) -> list[nn.Module]:
        return list(self.model.encoder.layers)
