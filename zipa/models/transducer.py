"""The transducer's head: a stateless decoder and a joiner (Ghodsi et al. 2020; Kuang et al., arXiv 2206.13236)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zipa.models.constraints import Balancer
from zipa.models.zipformer.parts import small_linear
from zipa.settings import Count, Settings

NOTHING = -1
"""Stands in a context for the time before the utterance began."""
GROUP_WIDTH = 4


class TransducerConfig(Settings, frozen=True):
    decoder_dim: Count = 512
    joiner_dim: Count = 512
    context: Count = 2
    """How many earlier tokens the decoder sees."""

    def __post_init__(self) -> None:
        if self.decoder_dim % GROUP_WIDTH or self.context < 2:
            raise ValueError(f"decoder_dim must be a multiple of {GROUP_WIDTH}, and context at least 2")


class Transducer(nn.Module):
    def __init__(self, config: TransducerConfig, encoder_dim: int, token_count: int) -> None:
        super().__init__()
        dim, self.context = config.decoder_dim, config.context
        # Unit variance. Uniform, because normal values take seconds to make in a meta model.
        self.embedding = nn.Embedding.from_pretrained(torch.empty(token_count, dim).uniform_(-(3**0.5), 3**0.5), False)
        self.mix = nn.Conv1d(dim, dim, config.context, groups=dim // GROUP_WIDTH, bias=False)
        self.constrain_embedding = Balancer((0.0, 1.0), (0.5, 1.0), rate=0.05)
        self.constrain_state = Balancer((0.0, 1.0), (0.5, 1.0), rate=0.05)
        self.from_encoder = small_linear(encoder_dim, config.joiner_dim, 0.25)
        self.from_decoder = small_linear(dim, config.joiner_dim, 0.25)
        self.output = nn.Linear(config.joiner_dim, token_count)
        # A joiner that only adds two sets of logits. Training uses it to choose where the real one is worth running.
        self.simple_from_encoder = small_linear(encoder_dim, token_count, 0.25)
        self.simple_from_decoder = small_linear(dim, token_count, 0.25)

    def decode(self, contexts: Tensor) -> Tensor:
        """Map token ids (..., context), oldest first, to decoder states (..., decoder_dim)."""
        embedded = self.constrain_embedding(self.embedding(contexts.clamp(min=0)) * (contexts != NOTHING)[..., None])
        # The grouped convolution has one output position, so it is a small matrix product for each group.
        groups = self.mix.groups
        inputs = embedded.reshape(-1, self.context, groups, GROUP_WIDTH).permute(2, 0, 3, 1).flatten(2)
        mixed = inputs @ self.mix.weight.view(groups, GROUP_WIDTH, -1).transpose(1, 2)
        return self.constrain_state(mixed.transpose(0, 1).reshape(*contexts.shape[:-1], -1).relu())

    def predict(self, contexts: Tensor) -> Tensor:
        """The decoder's input to the joiner."""
        return self.from_decoder(self.decode(contexts))

    def decode_labels(self, labels: Tensor) -> Tensor:
        """The state before each token of (batch, tokens), and after the last: (batch, tokens + 1, decoder_dim)."""
        history = F.pad(F.pad(labels, (1, 0)), (self.context - 1, 0), value=NOTHING)
        return self.decode(history.unfold(1, self.context, 1))

    def join(self, from_encoder: Tensor, from_decoder: Tensor) -> Tensor:
        """Logits, from the outputs of the two projections of those names."""
        return self.output((from_encoder + from_decoder).tanh_())
