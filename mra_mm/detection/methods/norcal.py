"""Normalized calibration at test time (Pan et al., NeurIPS 2021)."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts, NeedsCounts


@MODELS.register_module()
class NorCal(NeedsCounts, nn.Module):
    """Divide each class's score by its training images to the power `gamma`, and normalise again.

    That is a shift of the class logits, so each loss's own softmax or sigmoid does the normalising.

    Args:
        num_classes: The box head passes it.
    """

    needs_counts_at_test = True
    log_images: Tensor

    def __init__(self, num_classes: int, gamma: float = 0.6) -> None:
        super().__init__()
        if gamma < 0:
            raise UserError(f"NorCal needs gamma >= 0, not {gamma}.")
        self.gamma, self._loaded = gamma, False
        # In checkpoints, because mmdet's inferencer hands out no counts.
        self.register_buffer("log_images", torch.full((num_classes,), torch.nan))

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        images = torch.tensor(counts.images)
        # A class that was never trained would otherwise gain the most.
        self.log_images.copy_(torch.where(images > 0, images, images.max()).log())

    def forward(self, logits: Tensor) -> Tensor:
        """Shift the first C of (N, C + K) logits."""
        if not self._loaded:
            self.require_counts()
        return logits - self.gamma * F.pad(self.log_images, (0, logits.size(1) - len(self.log_images)))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        """A checkpoint that was trained without NorCal is the usual case."""
        self._loaded = bool(state_dict.setdefault(f"{prefix}log_images", self.log_images).isfinite().all())
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
