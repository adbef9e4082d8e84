"""ScaledAdam and Eden (Yao et al., arXiv 2310.11230), ScaledAdam with orthogonal steps, and Adam."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

import msgspec
import torch
from torch import Tensor, nn

from zipa.settings import NonNegative, Positive, Settings, Share


class OptimiserConfig(Settings, frozen=True):
    kind: Literal["scaled-adam", "scaled-muon", "adam"] = "scaled-adam"
    schedule: Literal["eden", "linear"] = "eden"
    lr: Positive = 0.035
    lr_batches: Positive = 7500.0
    """For Eden: from about this many batches on, the rate falls as the inverse square root."""
    batches_done: NonNegative = 0.0
    """The schedule starts from here, as it would if the run that made the starting weights went on."""
    warm_up: NonNegative = 500.0
    """The rate rises over this many batches: from half for Eden, and from nothing for the linear schedule."""
    hold: NonNegative = 0.0
    decay: NonNegative = 0.0
    """The linear schedule stays level for `hold` batches, then falls to a twentieth over `decay`. 0 never falls."""
    cool_down: Share = 0.0
    """Over this last share of the run, whichever limit ends it, either schedule is brought down to nothing."""
    clipping: Positive = 2.0
    """ScaledAdam clips gradients at this many times their recent median norm, and Adam at this norm."""
    adam_beta2: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.98
    encoder_scale: Positive = 1.0
    """Multiplies the encoder's rate."""
    front_end_scale: NonNegative = 1.0
    """Multiplies its front end's again. 0 freezes that for good, and spares its backward pass."""
    freeze_pretrained_front_end: bool = False
    """If `pretrained` is set, its front end and the projection after that never learn."""
    freeze_encoder: NonNegative = 0.0
    """For this many batches only the heads learn."""


def learning_rate(config: OptimiserConfig, batch_count: float, share_done: float = 0.0) -> float:
    left = min(max(1 - share_done, 0) / config.cool_down, 1) if config.cool_down else 1
    return _scheduled(config, config.batches_done + batch_count) * left


def _scheduled(config: OptimiserConfig, batch_count: float) -> float:
    """Eden's factor for epochs is left out: ZIPA's data repeats within one endless epoch."""
    if config.schedule == "eden":
        warmth = min(batch_count / config.warm_up, 1.0) if config.warm_up else 1.0
        return config.lr * (1 + (batch_count / config.lr_batches) ** 2) ** -0.25 * (1 + warmth) / 2
    fallen = min(max(batch_count - config.warm_up - config.hold, 0) / config.decay, 1) if config.decay else 0
    return config.lr * min((batch_count + 1) / (config.warm_up + 1), 1 - 0.95 * fallen)


_BETA1, _BETA2, _EPSILON = 0.9, 0.98, 1e-8
_SCALE_LR = 0.1
"""Scalars, and the scales of tensors, learn at this share of the rate."""
_LEAST_RMS, _MOST_RMS, _MOST_SCALAR, _MOST_SCALE_STEP = 1e-5, 3.0, 10.0, 0.1
_SCALE_PERIOD, _CLIPPING_PERIOD, _EARLY_CLIPPING_STEPS = 4, 100, (10, 20, 40)
_NARROWEST_MATRIX, _ITERATIONS = 16, 3
_ROW = 128
_SLAB_ROWS = {"cpu": 2048, "cuda": 1 << 18}
"""On a CPU a slab stays in the cache from one operation to the next; on a GPU it bounds the temporary memory."""


class FlatOptimiser(ABC):
    """Parameters and gradients become views of two flat buffers, each tensor starting on a new row.

    A step is then a few operations for the whole model, and never waits for the device. Make the optimiser once the
    model is on its device.
    """

    def __init__(
        self, parameters: Iterable[nn.Parameter], clipping: float = 2.0, scales: Mapping[Tensor, float] | None = None
    ) -> None:
        """`scales` multiply the learning rates of some parameters."""
        tensors = [parameter for parameter in parameters if parameter.requires_grad]
        self._shapes = [tensor.shape for tensor in tensors]
        device = tensors[0].device
        self._clipping = clipping
        self._scales = torch.tensor([(scales or {}).get(tensor, 1.0) for tensor in tensors], device=device)
        sizes = torch.tensor([tensor.numel() for tensor in tensors])
        row_counts = (sizes + _ROW - 1) // _ROW
        owner = torch.repeat_interleave(row_counts)
        self._sizes, self._rows, self._owner = (x.to(device) for x in (sizes, row_counts, owner))
        self._is_scalar = self._sizes == 1
        self._scalar_rows = (sizes == 1)[owner].nonzero()[:, 0].to(device)
        slab_rows = _SLAB_ROWS["cpu" if device.type == "cpu" else "cuda"]
        self._slabs = [slice(i, i + slab_rows) for i in range(0, len(self._owner), slab_rows)]

        self._weights, self._gradients = (torch.zeros(len(self._owner), _ROW, device=device) for _ in range(2))
        rows = self._row_counts = row_counts.tolist()
        for tensor, weights, gradients in zip(
            tensors, self._weights.split(rows), self._gradients.split(rows), strict=True
        ):
            tensor.data = weights.view(-1)[: tensor.numel()].view(tensor.shape).copy_(tensor.data)
            tensor.grad = gradients.view(-1)[: tensor.numel()].view(tensor.shape)

        self.steps = 0
        self._state = {"momentum": torch.zeros_like(self._weights), "square": torch.zeros_like(self._weights)}
        self._state |= self._further_state()

    def _further_state(self) -> dict[str, Tensor]:
        return {}

    def state_dict(self) -> dict[str, Tensor]:
        return {"steps": torch.tensor(self.steps), **self._state}

    def load_state_dict(self, stored: Mapping[str, Tensor]) -> None:
        self.steps = int(stored["steps"])
        for name, tensor in self._state.items():
            tensor.copy_(stored[name])

    def zero_grad(self) -> None:
        self._gradients.zero_()

    def sum_over_ranks(self) -> None:
        if torch.distributed.is_initialized():
            torch.distributed.all_reduce(self._gradients)

    @abstractmethod
    def step(self, lr: float, gradient_scale: float = 1.0) -> Tensor:
        """Update the parameters and zero their gradients. Returns the gradient's norm, before clipping.

        If that is not finite, parameters and moments stay as they are.
        """


class Adam(FlatOptimiser):
    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        clipping: float = 2.0,
        scales: Mapping[Tensor, float] | None = None,
        beta2: float = _BETA2,
    ) -> None:
        super().__init__(parameters, clipping, scales)
        self._beta2 = beta2

    @torch.no_grad()
    def step(self, lr: float, gradient_scale: float = 1.0) -> Tensor:
        norm = gradient_scale * torch.linalg.vector_norm(torch.linalg.vector_norm(self._gradients, dim=1))
        moving = norm.isfinite().float()
        factor = (gradient_scale * (self._clipping / (norm + 1e-6)).clamp(max=1)).nan_to_num(0) * moving
        self.steps += 1
        root_correction = (1 - self._beta2**self.steps) ** 0.5
        step_size = (-lr * root_correction / (1 - _BETA1**self.steps) * moving * self._scales)[self._owner, None]
        for slab in self._slabs:
            gradient = self._gradients[slab].nan_to_num_(0, 0, 0).mul_(factor)
            momentum = self._state["momentum"][slab].lerp_(gradient, moving * (1 - _BETA1))
            square = self._state["square"][slab].lerp_(gradient.square_(), moving * (1 - self._beta2))
            self._weights[slab].addcmul_(momentum / square.sqrt().add_(_EPSILON * root_correction), step_size[slab])
            gradient.zero_()
        return norm


class ScaledAdam(FlatOptimiser):
    """Adam with steps in proportion to each tensor's size, and with that size learnt as well."""

    def _further_state(self) -> dict[str, Tensor]:
        count, device = len(self._sizes), self._sizes.device
        return {
            "rms": self._rms(),
            "scale_gradients": torch.zeros(_SCALE_PERIOD, count, device=device),
            "scale_square": torch.zeros(count, device=device),
            "norms": torch.zeros(_CLIPPING_PERIOD, device=device),
            "threshold": torch.tensor(torch.inf, device=device),
        }

    @torch.no_grad()
    def step(self, lr: float, gradient_scale: float = 1.0) -> Tensor:
        state = self._state
        norm = gradient_scale * self._gradient_norm()
        healthy = norm.isfinite()
        factor = torch.where(healthy, gradient_scale * self._clipping_factor(norm, healthy), 0.0)
        along_weights = self._per_tensor(
            torch.cat([(self._gradients[s] * self._weights[s]).sum(1) for s in self._slabs])
        )
        state["scale_gradients"][self.steps % _SCALE_PERIOD] = torch.where(healthy, factor * along_weights, 0.0)
        growth = self._growth(lr)[self._owner, None] if (self.steps + 1) % _SCALE_PERIOD == 0 else None

        correction = 1 - _BETA2 ** (self.steps + 1)
        root_correction = correction**0.5 if correction < 0.99 else 1.0
        size = torch.where(self._is_scalar, _SCALE_LR, state["rms"].clamp(min=_LEAST_RMS))
        step_size = (-lr * root_correction * size * self._scales)[self._owner, None]
        moving = healthy.float()
        for slab in self._slabs:
            weights, gradient = self._weights[slab], self._gradients[slab].nan_to_num_(0, 0, 0).mul_(factor)
            square = state["square"][slab].lerp_(gradient.square(), moving * (1 - _BETA2))
            change = gradient.div_(square.sqrt().add_(_EPSILON * root_correction)).mul_(step_size[slab])
            if growth is not None:
                change.addcmul_(weights, growth[slab])
            self._move(slab, state["momentum"][slab].lerp_(change, moving * (1 - _BETA1)), moving)
        self._weights[self._scalar_rows] = self._weights[self._scalar_rows].clamp(-_MOST_SCALAR, _MOST_SCALAR)
        self.steps += 1
        return norm

    def _move(self, slab: slice, momentum: Tensor, moving: Tensor) -> None:
        self._weights[slab].addcmul_(momentum, moving)
        self._gradients[slab].zero_()

    def _per_tensor(self, row_sums: Tensor) -> Tensor:
        # Unlike index_add, this adds in a fixed order on a GPU, so that all ranks keep the same weights.
        return torch.segment_reduce(row_sums, "sum", lengths=self._rows, unsafe=True)

    def _rms(self) -> Tensor:
        return (self._per_tensor(torch.linalg.vector_norm(self._weights, dim=1).square()) / self._sizes).sqrt()

    def _gradient_norm(self) -> Tensor:
        """Each tensor's gradient counts by the size of its steps."""
        squares = self._per_tensor(torch.linalg.vector_norm(self._gradients, dim=1).square())
        return (squares * torch.where(self._is_scalar, _SCALE_LR, self._state["rms"]).square()).sum().sqrt()

    def _clipping_factor(self, norm: Tensor, healthy: Tensor) -> Tensor:
        norms, threshold = self._state["norms"], self._state["threshold"]
        if self.steps:
            norms[self.steps % _CLIPPING_PERIOD] = torch.where(healthy, norm, torch.inf)
            early = self.steps in _EARLY_CLIPPING_STEPS
            if early or self.steps % _CLIPPING_PERIOD == 0:
                recent = norms.sort().values[-min(self.steps, _CLIPPING_PERIOD) :]
                # An estimate from few steps gets twice the room. A median of 0, from empty steps, would stop learning.
                median = recent[len(recent) // 4 * 2]
                threshold.copy_(torch.where(median > 0, self._clipping * (2 if early else 1) * median, threshold))
        return (threshold / (norm + 1e-20)).clamp(max=1)

    def _growth(self, lr: float) -> Tensor:
        """The relative change in each tensor's size: an Adam step without momentum, on the last few gradients."""
        gradients, rms = self._state["scale_gradients"], self._state["rms"].copy_(self._rms())
        beta = _BETA2**_SCALE_PERIOD
        square = self._state["scale_square"].lerp_(gradients.square().mean(0), 1 - beta)
        correction = 1 - beta ** ((self.steps + 1) // _SCALE_PERIOD)
        growth = -lr * _SCALE_LR * self._scales * correction**0.5 * gradients.sum(0) / (square.sqrt() + _EPSILON)
        growth = growth.clamp(-_MOST_SCALE_STEP, _MOST_SCALE_STEP).minimum((_MOST_RMS - rms) / rms)
        return torch.where(self._is_scalar | (rms < _LEAST_RMS), 0.0, growth)


class ScaledMuon(ScaledAdam):
    """Each matrix's step keeps the size that ScaledAdam gives it, but is spread evenly over all directions.

    The idea is Muon's (Jordan et al. 2024), as are the coefficients of the iteration.
    """

    def _further_state(self) -> dict[str, Tensor]:
        alike = defaultdict(list)
        for shape, rows in zip(self._shapes, torch.arange(len(self._owner)).split(self._row_counts), strict=True):
            if len(shape) > 1 and min(shape[0], shape[1]) >= _NARROWEST_MATRIX:
                alike[shape[0], shape[1:].numel()].append(rows)
        self._matrices = {shape: torch.stack(rows).to(self._owner.device) for shape, rows in alike.items()}
        return super()._further_state()

    def _move(self, slab: slice, momentum: Tensor, moving: Tensor) -> None:
        steps = self._gradients  # which have been used, and lend their room
        torch.mul(momentum, moving, out=steps[slab])
        if slab == self._slabs[-1]:
            for (height, width), rows in self._matrices.items():
                padded = steps[rows]
                matrices = padded.flatten(1)[:, : height * width].unflatten(1, (height, width))
                matrices = matrices if height <= width else matrices.mT
                matrices.copy_(_orthogonalised(matrices))
                steps[rows] = padded
            self._weights += steps
            steps.zero_()


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Wide matrices with the same norms and singular vectors, and singular values that are all about equal."""

    def norms(x: Tensor) -> Tensor:
        return torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True, dtype=torch.float32) + 1e-30

    sizes = norms(matrices)
    x = (matrices / sizes).to(torch.bfloat16 if matrices.is_cuda else torch.float32)
    for _ in range(_ITERATIONS):
        square = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(square, square, square, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x * (sizes / norms(x))
