"""Other readings of the MRA paper than ours, for the rows that ask where a gap to its figures comes from."""

import torch
from mmpretrain.registry import BATCH_AUGMENTS
from torch import Tensor

from mra_mm.classification import MRMixup


@BATCH_AUGMENTS.register_module()
class OneLambdaMRMixup(MRMixup):
    """MR-mixup with one λ for the whole batch, as mixup's own code draws it."""

    def draw(self, size: int, device: torch.device) -> tuple[Tensor, Tensor]:
        partner, lam = super().draw(size, device)
        return partner, lam[:1].repeat(size)
