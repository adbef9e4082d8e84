"""An encoder with its heads and its tokens."""

from typing import NamedTuple

import msgspec
from torch import Tensor, nn

from zipa.audio.torch_features import Features
from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList
from zipa.models.bases import BaseConfig, base_encoder
from zipa.models.decoder import Decoder, DecoderConfig
from zipa.models.encoder import Encoder
from zipa.models.frozen import Frozen, FrozenConfig
from zipa.models.intermediate import InnerCtc, IntermediateConfig
from zipa.models.transducer import Transducer, TransducerConfig
from zipa.models.zipformer.config import ZipformerConfig
from zipa.settings import Settings

EncoderConfig = BaseConfig | FrozenConfig


class ModelConfig(Settings, frozen=True):
    encoder: EncoderConfig = msgspec.field(default_factory=ZipformerConfig)
    ctc: bool = True
    """Whether there is a CTC head."""
    transducer: TransducerConfig | None = None
    intermediate: IntermediateConfig | None = None
    decoder: DecoderConfig | None = None

    def __post_init__(self) -> None:
        if not (self.ctc or self.transducer):
            raise ValueError("a model needs ctc, transducer or both")
        if (self.intermediate or self.decoder) and not self.ctc:
            raise ValueError("intermediate and decoder need ctc")


class Encoded(NamedTuple):
    frames: Tensor
    lengths: Tensor
    intermediate: list[Tensor]
    """The log probabilities after each chosen stage."""


class PhoneModel(nn.Module):
    def __init__(self, config: ModelConfig, tokens: TokenList) -> None:
        super().__init__()
        self.config, self.tokens = config, tokens
        self.sources: list[dict[str, str]] = []
        """The name and licence of all that the model has learnt from."""
        shape = config.encoder
        self.encoder: Encoder = Frozen(shape) if isinstance(shape, FrozenConfig) else base_encoder(shape)
        dim, inner = self.encoder.output_dim, config.intermediate
        self.ctc_dropout = nn.Dropout(0.1 * shape.dropout if isinstance(shape, ZipformerConfig) else 0)
        self.ctc = nn.Linear(dim, len(tokens)) if config.ctc else None
        self.transducer = Transducer(config.transducer, dim, len(tokens)) if config.transducer else None
        self.decoder = Decoder(config.decoder, dim, len(tokens)) if config.decoder else None
        self.spelling = nn.Linear(dim, inner.spelling_units) if inner and inner.spelling_units else None
        self.conditioning = (
            nn.Linear(inner.spelling_units or len(tokens), dim) if inner and inner.conditioning else None
        )
        if inner and not (inner.after and max(inner.after) < len(self.encoder.stage_dims)):
            stages = len(self.encoder.stage_dims)
            raise ZipaError(f"model.intermediate.after needs stages before the encoder's last, which is {stages}")

    @property
    def features(self) -> Features:
        return self.encoder.features

    @property
    def default_method(self) -> str:
        """A head that began from nothing spreads its bets over many phones, and greedy search then drops them all."""
        shape = self.config.encoder
        is_new_head = isinstance(shape, FrozenConfig) and not shape.residual
        return "mbr" if is_new_head and not (self.transducer or self.decoder) else "greedy"

    @property
    def inner_ctc(self) -> InnerCtc | None:
        inner, predictor = self.config.intermediate, self.spelling or self.ctc
        return InnerCtc(inner.after, predictor, self.conditioning) if inner and predictor else None

    def encode(self, features: Tensor, lengths: Tensor) -> Encoded:
        """Training and inference both come through here, so conditioning cannot be left out of either."""
        inner, found = self.inner_ctc, []

        def tap(stage: int, x: Tensor, _lengths: Tensor) -> Tensor:
            if not (inner and stage in inner.after):
                return x
            found.append(inner.log_probs(x))
            return inner.conditioned(x, found[-1])

        frames, lengths = self.encoder(features, lengths, tap if inner else None)
        return Encoded(frames, lengths, found)

    def output_lengths(self, samples: Tensor) -> Tensor:
        """How many frames the encoder gives for waveforms of these lengths."""
        return self.encoder.output_lengths(self.features.lengths(samples))

    def ctc_log_probs(self, frames: Tensor) -> Tensor:
        assert self.ctc
        return self.ctc(self.ctc_dropout(frames)).float().log_softmax(-1)
