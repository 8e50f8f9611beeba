"""A detector of which only some parts learn, for a second stage."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, Self

from mmdet.registry import MODELS
from torch import nn

from mra_mm.detection.models.detector import LongTailRCNN
from mra_mm.errors import UserError


@MODELS.register_module()
class PartlyFrozenRCNN(LongTailRCNN):
    """Takes `LongTailRCNN`'s arguments and weights. Frozen norms keep their statistics.

    Args:
        train_only: The names of the modules that learn, in which `*` stands for any text. None freezes nothing.
    """

    stock_type = "MaskRCNN"
    training_only: tuple[str, ...] = ("train_only",)

    def __init__(self, train_only: Sequence[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if train_only is not None:
            freeze_all_but(self, train_only)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm) and not _learns(module):
                module.eval()
        return self


def freeze_all_but(model: nn.Module, patterns: Sequence[str]) -> None:
    learning: set[nn.Parameter] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        modules = [module for name, module in model.named_modules() if fnmatchcase(name, pattern)]
        if not modules:
            raise UserError(f'train_only names "{pattern}", which is no module. Try "roi_head.bbox_head*.fc_cls".')
        learning.update(parameter for module in modules for parameter in module.parameters())
    for parameter in model.parameters():
        parameter.requires_grad &= parameter in learning


def _learns(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())
