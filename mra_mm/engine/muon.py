"""Muon (Jordan et al. 2024), with updates of AdamW's size (Liu et al. 2025, arXiv 2502.16982)."""

from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

from mra_mm.compat.precision import has_bf16
from mra_mm.errors import UserError

NEWTON_SCHULZ = [(3.4445, -4.775, 2.0315)]
NARROWEST = 8  # a layer with fewer outputs, such as one that gives a box, has no directions to even out


@OPTIMIZERS.register_module()
class PeriodicMuon(torch.optim.AdamW):
    """Move a weight matrix equally far along every direction of its gradient. New layers then learn in far fewer steps.

    Biases, norms, narrow layers and each group with `muon=False` get AdamW, whose other arguments it takes.

    Args:
        period: The matrices move only every so many steps, since evening out costs as much as a small step.
        momentum: Of their gradients, for each step.
    """

    def __init__(self, params: Any, period: int = 1, momentum: float = 0.95, **kwargs: Any) -> None:
        if period < 1 or not 0 <= momentum < 1:
            raise UserError(f"PeriodicMuon needs period >= 1 and 0 <= momentum < 1, not {period} and {momentum}.")
        super().__init__(params, **kwargs)
        self.period, self.momentum = period, momentum
        self._step_supports_amp_scaling = False  # fused AdamW would ask for gradients that are still scaled

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        held: dict[Tensor, Tensor] = {}
        for group in (each for each in self.param_groups if each.get("muon", True)):
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and len(weight) >= NARROWEST:
                    self._move(weight, group)
                    held[weight], weight.grad = weight.grad, None
        super().step()
        for weight, gradient in held.items():
            weight.grad = gradient

    def _move(self, weight: Tensor, group: dict[str, Any]) -> None:
        from timm.optim.muon import zeropower_via_newtonschulz

        if not (state := self.state[weight]):
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        state["exp_avg"].lerp_(weight.grad, 1 - self.momentum)
        state["step"] = state["step"].cpu() + 1
        if int(state["step"]) % self.period:
            return
        dtype = torch.bfloat16 if has_bf16(weight.device.type) else torch.float32
        even = zeropower_via_newtonschulz(state["exp_avg"].flatten(1), 5, NEWTON_SCHULZ, dtype=dtype)
        rate = group["lr"] * self.period
        weight.mul_(1 - rate * group["weight_decay"])
        weight.add_(even.reshape(weight.shape), alpha=-rate * 0.2 * max(even.shape) ** 0.5)
