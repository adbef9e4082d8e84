"""An encoder with its heads and its tokens."""

from typing import NamedTuple

import msgspec
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.audio.torch_features import Fbank, Waveform
from zipa.errors import ZipaError
from zipa.ipa.tokens import TokenList
from zipa.models.branchformer import Branchformer, BranchformerConfig
from zipa.models.decoder import Decoder, DecoderConfig
from zipa.models.encoder import Encoder
from zipa.models.huggingface import HuggingFace, HuggingFaceConfig
from zipa.models.transducer import Transducer, TransducerConfig
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.encoder import Zipformer
from zipa.settings import Count, Settings, Whole

EncoderConfig = ZipformerConfig | BranchformerConfig | HuggingFaceConfig


class IntermediateConfig(Settings, frozen=True):
    """CTC on the stream inside the encoder (Lee and Watanabe, arXiv 2102.03216)."""

    after: tuple[Count, ...]
    """The encoder's stages, counted from 1."""
    conditioning: bool = False
    """Feed each posterior back into the stream (Nozaki and Komatsu, arXiv 2104.02724)."""
    spelling_units: Whole = 0
    """Above 0, predict the orthography in up to this many SentencePiece units, instead of the phones."""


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


def _encoder(config: EncoderConfig) -> Encoder:
    if isinstance(config, ZipformerConfig):
        return Zipformer(config)
    return Branchformer(config) if isinstance(config, BranchformerConfig) else HuggingFace(config)


class PhoneModel(nn.Module):
    def __init__(self, config: ModelConfig, tokens: TokenList) -> None:
        super().__init__()
        self.config, self.tokens = config, tokens
        self.sources: list[dict[str, str]] = []
        """The name and licence of all that the model has learnt from."""
        self.encoder = _encoder(config.encoder)
        dim, inner = self.encoder.output_dim, config.intermediate
        self.ctc_dropout = nn.Dropout(
            0.1 * config.encoder.dropout if isinstance(config.encoder, ZipformerConfig) else 0
        )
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
    def features(self) -> Fbank | Waveform:
        return self.encoder.features

    def encode(self, features: Tensor, lengths: Tensor) -> Encoded:
        """Training and inference both come through here, so conditioning cannot be left out of either."""
        inner, found = self.config.intermediate, []

        def tap(stage: int, x: Tensor, _lengths: Tensor) -> Tensor:
            head = self.spelling or self.ctc
            if not (inner and head and stage in inner.after):
                return x
            # A stream that is narrower than the output uses the first channels of the shared layers.
            found.append(head(F.pad(x, (0, head.in_features - x.shape[-1]))).float().log_softmax(-1))
            return x + self.conditioning(found[-1].exp())[..., : x.shape[-1]] if self.conditioning else x

        frames, lengths = self.encoder(features, lengths, tap if inner else None)
        return Encoded(frames, lengths, found)

    def output_lengths(self, samples: Tensor) -> Tensor:
        """How many frames the encoder gives for waveforms of these lengths."""
        return self.encoder.output_lengths(self.features.lengths(samples))

    def ctc_log_probs(self, frames: Tensor) -> Tensor:
        assert self.ctc
        return self.ctc(self.ctc_dropout(frames)).float().log_softmax(-1)
