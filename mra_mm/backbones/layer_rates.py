"""Learning rates that fall from a pretrained network's last block to its first."""

from collections import defaultdict
from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn

from mra_mm.errors import UserError

from .timm_backbone import TimmBackbone

DEFAULTS = dict(layer_decay=1.0, head_lr=None)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class LayerwiseRates(DefaultOptimWrapperConstructor):
    """An `optim_wrapper.constructor` for a model with a `TimmBackbone`. Biases and norms get no weight decay.

    `PeriodicMuon` gives AdamW's steps to the backbone, and to a module that declares `starts_trained = True`.

    In `paramwise_cfg`:
        layer_decay: The last block has the optimiser's rate, and each earlier one this share of the next one's.
        head_lr: The rate of all that is outside the backbone. By default the optimiser's.
    """

    def __init__(self, optim_wrapper_cfg: dict[str, Any], paramwise_cfg: dict[str, Any] | None = None) -> None:
        if unknown := (paramwise_cfg or {}).keys() - DEFAULTS.keys():
            raise UserError(f"LayerwiseRates takes {' and '.join(DEFAULTS)}, not {', '.join(sorted(unknown))}.")
        super().__init__(optim_wrapper_cfg, DEFAULTS | (paramwise_cfg or {}))

    def add_params(self, params: list[dict[str, Any]], module: nn.Module, *_: Any) -> None:
        """Parameters with equal settings form one group, which a fused optimiser updates at once."""
        rates = {}
        for backbone in (each for each in module.modules() if isinstance(each, TimmBackbone)):
            layers = backbone.layer_ids()
            last = max(layers.values())
            for name, parameter in backbone.timm_model.named_parameters():
                rates[parameter] = self.base_lr * self.paramwise_cfg["layer_decay"] ** (last - layers[name])
        if not rates:
            raise UserError(
                "LayerwiseRates needs a TimmBackbone. Set optim_wrapper.constructor and paramwise_cfg anew."
            )
        groups, head_rate = defaultdict(list), self.paramwise_cfg["head_lr"] or self.base_lr
        started = [each for each in module.modules() if getattr(each, "starts_trained", False)]
        trained = {*rates, *(parameter for each in started for parameter in each.parameters())}
        for parameter in (each for each in module.parameters() if each.requires_grad):
            groups[rates.get(parameter, head_rate), parameter.ndim > 1, parameter not in trained].append(parameter)
        for (rate, decays, is_new), own in reversed(groups.items()):  # the log shows the first group's rate
            params.append(dict(params=own, lr=rate, muon=is_new) | ({} if decays else dict(weight_decay=0.0)))
