"""An encoder with its heads and its tokens."""

import msgspec
from torch import Tensor, nn

from zipa.audio.fbank import Fbank, frame_count
from zipa.ipa.tokens import TokenList
from zipa.models.transducer import Transducer, TransducerConfig
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.encoder import Zipformer
from zipa.settings import Settings


class ModelConfig(Settings, frozen=True):
    encoder: ZipformerConfig = msgspec.field(default_factory=ZipformerConfig)
    ctc: bool = True
    """Whether there is a CTC head."""
    transducer: TransducerConfig | None = None

    def __post_init__(self) -> None:
        if not (self.ctc or self.transducer):
            raise ValueError("a model needs ctc, transducer or both")


class PhoneModel(nn.Module):
    def __init__(self, config: ModelConfig, tokens: TokenList) -> None:
        super().__init__()
        self.config, self.tokens = config, tokens
        self.sources: list[dict[str, str]] = []
        """The name and licence of all that the model has learnt from."""
        self.features = Fbank()
        self.encoder = Zipformer(config.encoder)
        dim = self.encoder.output_dim
        self.ctc_dropout = nn.Dropout(0.1 * config.encoder.dropout)
        self.ctc = nn.Linear(dim, len(tokens)) if config.ctc else None
        self.transducer = Transducer(config.transducer, dim, len(tokens)) if config.transducer else None

    def output_lengths(self, samples: Tensor) -> Tensor:
        """How many frames the encoder gives for waveforms of these lengths."""
        return self.encoder.output_lengths(frame_count(samples))

    def ctc_log_probs(self, frames: Tensor) -> Tensor:
        assert self.ctc
        return self.ctc(self.ctc_dropout(frames)).float().log_softmax(-1)
