"""Torch's fused Adam without its `Optimizer` class, whose first use imports `torch._dynamo` and
costs every run over a second."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.optim.adam import adam

_SETTINGS: dict[str, Any] = {"eps": 1e-5, "weight_decay": 0, "amsgrad": False, "maximize": False}
_BETAS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999}


def adam_step(updates: Iterable[tuple[Any, Any, dict[str, torch.Tensor]]], lr: float) -> None:
    """One step for each parameter, given with its gradient and its state."""
    rows = [(p, gradient, s["exp_avg"], s["exp_avg_sq"], s["step"]) for p, gradient, s in updates]
    parameters, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
    with torch.no_grad():
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=lr,
            **_SETTINGS,
            **_BETAS,
        )


def adam_state(parameter: torch.Tensor, steps_shape: Sequence[int] = ()) -> dict[str, torch.Tensor]:
    return {
        "step": parameter.new_zeros(steps_shape),
        "exp_avg": torch.zeros_like(parameter),
        "exp_avg_sq": torch.zeros_like(parameter),
    }


class Adam:
    """As much of `torch.optim.Adam` as Stable-Baselines3 uses."""

    def __init__(self, parameters: Iterable[torch.Tensor], lr: float) -> None:
        self.state = {parameter: adam_state(parameter) for parameter in parameters}
        self.param_groups = [{"lr": lr, "betas": tuple(_BETAS.values()), **_SETTINGS}]

    def zero_grad(self) -> None:
        for parameter in self.state:
            parameter.grad = None

    def step(self) -> None:
        updates = [(parameter, parameter.grad, state) for parameter, state in self.state.items()]
        adam_step(updates, self.param_groups[0]["lr"])

    def state_dict(self) -> dict[str, Any]:
        """That of a `torch.optim.Adam` which has made no step, for an exported model."""
        group = self.param_groups[0] | {"params": list(range(len(self.state)))}
        return {"state": {}, "param_groups": [group]}
