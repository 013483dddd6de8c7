"""What a torch learner needs to start from a seed and to resume bit for bit."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

import train


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Modules built inside draw from `seed`, and torch's global generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def annealed(learner: train.Learner, name: str, fraction: float = 1.0) -> float:
    """An option that moves linearly to the option `{name}_end` over a fraction of the budget."""
    start, end = getattr(learner.options, name), getattr(learner.options, f"{name}_end")
    return float(start + (end - start) * min(learner.progress / fraction, 1.0))


class Adam:
    """Torch's fused Adam step, with moments that exist from the start.

    `torch.optim` makes its state at the first step, and imports torch's compiler, which takes
    seconds.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], eps: float = 1e-5) -> None:
        self.parameters, self.eps = list(parameters), eps
        self._exp_avg = [torch.zeros_like(p) for p in self.parameters]
        self._exp_avg_sq = [torch.zeros_like(p) for p in self.parameters]
        self._step = self.parameters[0].new_zeros(())

    @torch.no_grad()
    def step(self, learning_rate: float, max_grad_norm: float) -> None:
        """Clip the gradients, which every parameter must have, follow them and clear them."""
        gradients = [p.grad.contiguous() for p in self.parameters]  # type: ignore[union-attr]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        self._step += 1
        torch._fused_adam_(
            self.parameters,  # type: ignore[arg-type]
            gradients,
            self._exp_avg,
            self._exp_avg_sq,
            [],
            [self._step] * len(gradients),
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
            grad_scale=(norm / max_grad_norm).clamp_(min=1),  # They are divided by it.
        )
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, torch.Tensor]:
        moments = {"exp_avg": self._exp_avg, "exp_avg_sq": self._exp_avg_sq}
        return {"adam.step": self._step} | {
            f"adam.{name}.{n}": tensor
            for name, tensors in moments.items()
            for n, tensor in enumerate(tensors)
        }


def to_arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    """Copies of some tensors, such as `module.state_dict() | adam.state_dict()`."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


@torch.no_grad()
def load_arrays(tensors: Mapping[str, torch.Tensor], arrays: Mapping[str, np.ndarray]) -> None:
    """Fill each tensor from the array of its name, or raise `KeyError` or `ValueError`."""
    for name, tensor in tensors.items():
        if arrays[name].shape != tensor.shape:
            raise ValueError(
                f"{name} has the shape {arrays[name].shape}, not {tuple(tensor.shape)}"
            )
        tensor.copy_(torch.tensor(arrays[name]))
