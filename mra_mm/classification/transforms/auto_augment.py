"""AutoAugment's policies (Cubuk et al. 2019, as torchvision tabulates them), restated for a whole batch.

Every operation is a warp, a look-up table or an enhancement. A batch goes through all three, and each image has
neutral parameters in the two that its operation does not use.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.transforms import AutoAugment, AutoAugmentPolicy

from mra_mm.ops.batch_augment import enhance, remap, warp

ENHANCEMENTS = ("Brightness", "Color", "Contrast", "Sharpness")


class Operations(NamedTuple):
    """The parameters of K operations."""

    matrix: Tensor  # (K, 2, 3)
    table: Tensor  # (K, 256)
    flags: Tensor  # (K, 2): equalise, stretch
    amounts: Tensor  # (K, 4)

    def apply(self, images: Tensor, chosen: Tensor, luma: Tensor, fill: int) -> Tensor:
        """Give each uint8 image (N, C, H, W) the operation of index `chosen` (N,)."""
        matrix, table, flags, amounts = (field.index_select(0, chosen) for field in self)
        return enhance(remap(warp(images, matrix, fill), table, flags[:, 0], flags[:, 1]), amounts, luma)


def tabulate(operations: list[tuple[str, float]], height: int, width: int, device: torch.device) -> Operations:
    """Take torchvision's names and magnitudes."""
    columns = (
        [_matrix(name, size, (width - 1) / 2, (height - 1) / 2) for name, size in operations],
        [[_level(name, size, value) for value in range(256)] for name, size in operations],
        [[name == "Equalize", name == "AutoContrast"] for name, _ in operations],
        [[float(size) * (name == kind) for kind in ENHANCEMENTS] for name, size in operations],
    )
    return Operations(*(torch.tensor(column, device=device) for column in columns))


def tabulate_policy(policy: str, height: int, width: int, device: torch.device) -> tuple[Operations, Tensor]:
    """Return the operations and their probabilities (P, 2), for P sub-policies of two steps.

    Operation 0 does nothing, and `1 + 4p + 2s + sign` is step s of sub-policy p.
    """
    reference = AutoAugment(AutoAugmentPolicy(policy))
    space = reference._augmentation_space(10, (height, width))
    operations = [("Identity", 0.0)]
    for name, _, level in (step for steps in reference.policies for step in steps):
        sizes, signed = space[name]
        size = 0.0 if level is None else float(sizes[level])
        operations += [(name, size), (name, -size if signed else size)]
    chances = [[chance for _, chance, _ in steps] for steps in reference.policies]
    return tabulate(operations, height, width, device), torch.tensor(chances, device=device)


def _matrix(name: str, size: float, x: float, y: float) -> list[list[float]]:
    """From an output pixel to its source. Rotation is about the centre (x, y), and shear about the corner."""
    cos, sin = math.cos(math.radians(size)), math.sin(math.radians(size))
    matrices: dict[str, list[list[float]]] = {
        "ShearX": [[1, size, size / 2], [0, 1, 0]],
        "ShearY": [[1, 0, 0], [size, 1, size / 2]],
        "TranslateX": [[1.0, 0, -int(size)], [0, 1, 0]],
        "TranslateY": [[1.0, 0, 0], [0, 1, -int(size)]],
        "Rotate": [[cos, -sin, x - cos * x + sin * y], [sin, cos, y - sin * x - cos * y]],
    }
    return matrices.get(name, [[1.0, 0, 0], [0, 1, 0]])


def _level(name: str, size: float, value: int) -> int:
    if name == "Invert" or (name == "Solarize" and value >= size):
        return 255 - value
    return value & -(2 ** (8 - int(size))) if name == "Posterize" else value
