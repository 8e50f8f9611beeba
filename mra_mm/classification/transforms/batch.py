"""Augmentation that runs on a whole uint8 batch, on its device. Every image gets its own random draw."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models.utils import ClsDataPreprocessor
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.functional.softmax_losses import as_distribution
from mra_mm.ops.batch_augment import box_mask, crop_and_flip

from .auto_augment import Operations, tabulate_policy

BGR_LUMA = (0.114, 0.587, 0.299)


@MODELS.register_module()
class BatchPreprocessor(ClsDataPreprocessor):
    """The stock preprocessor, after `transforms` on the raw BGR batch in training."""

    stock_type = "ClsDataPreprocessor"
    training_only = ("transforms",)

    def __init__(self, transforms: Sequence[dict[str, Any]] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.transforms = nn.Sequential(*map(MODELS.build, transforms))

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        images, samples = self.cast_data(data["inputs"]), data.get("data_samples")
        if isinstance(images, Tensor) and images.ndim == 2:  # `FrozenFeaturesHook` has put features in their place
            return dict(inputs=images, data_samples=self.cast_data(samples))
        if training and len(self.transforms):
            images = self.transforms(images if isinstance(images, Tensor) else torch.stack(images))
        if not isinstance(samples, Tensor):
            return super().forward({**data, "inputs": images}, training)
        inputs, target = self._normalised(images), samples.to(self.device)
        if training and self.batch_augments is not None:
            if self.num_classes is None:
                raise UserError("Batch augments in train_cfg need data_preprocessor.num_classes.")
            inputs, target = self.batch_augments(inputs, as_distribution(target, self.num_classes))
        return dict(inputs=inputs, data_samples=target)

    def _normalised(self, images: Tensor) -> Tensor:
        if self.pad_size_divisor > 1 or not self._enable_normalize or images.is_floating_point():
            return super().forward(dict(inputs=images))["inputs"]
        # The stock result, with one float copy of the batch in place of three.
        return (images.flip(1) if self.to_rgb else images).float().sub_(self.mean).div_(self.std)


@MODELS.register_module()
class BatchCropFlip(nn.Module):
    """Pad with `padding` zeros, crop back to the same size at random, and mirror with probability `flip_prob`."""

    def __init__(self, padding: int = 4, flip_prob: float = 0.5) -> None:
        super().__init__()
        self.padding, self.flip_prob = padding, flip_prob

    def forward(self, images: Tensor) -> Tensor:
        top, left = torch.randint(2 * self.padding + 1, (2, len(images)), device=images.device)
        flip = torch.rand(len(images), device=images.device) < self.flip_prob
        return crop_and_flip(images, self.padding, top, left, flip)


@MODELS.register_module()
class BatchResizedCrop(nn.Module):
    """Cut a box out of each image at random, resize it to the image's size, and mirror with probability `flip_prob`.

    Args:
        areas: The box has between these shares of the image's area. One above 1 shows the whole image smaller, and
            repeats its border.
        most_stretch: Its proportions differ from the image's by up to this factor.
    """

    def __init__(self, areas: Sequence[float] = (0.08, 1), most_stretch: float = 4 / 3, flip_prob: float = 0.5) -> None:
        super().__init__()
        if len(areas) != 2 or not 0 < areas[0] <= areas[1] or most_stretch < 1:
            raise UserError("BatchResizedCrop needs two rising areas above 0, and a most_stretch of 1 or more.")
        (self.least_area, self.most_area), self.most_stretch, self.flip_prob = areas, most_stretch, flip_prob

    def forward(self, images: Tensor) -> Tensor:
        area, stretch, x, y, flip = torch.rand(5, len(images), device=images.device)
        side = (self.least_area + (self.most_area - self.least_area) * area).sqrt()
        stretch, zero = self.most_stretch ** (stretch - 0.5), torch.zeros_like(x)
        width, height = (each.clamp_max(self.most_area**0.5) for each in (side * stretch, side / stretch))
        across = torch.where(flip < self.flip_prob, -width, width), zero, (1 - width) * (2 * x - 1)
        boxes = torch.stack([*across, zero, height, (1 - height) * (2 * y - 1)], 1).view(-1, 2, 3)
        grid = F.affine_grid(boxes, list(images.shape), align_corners=False)
        return F.grid_sample(images.float(), grid, padding_mode="border", align_corners=False).round_().to(images.dtype)


@MODELS.register_module()
class BatchCutout(nn.Module):
    """Cutout (DeVries and Taylor 2017): fill a square of side `size` around a random pixel."""

    def __init__(self, size: int = 16, fill: int = 128) -> None:
        super().__init__()
        self.size, self.fill = size, fill

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        top, left = (torch.randint(n, (len(images),), device=images.device) - self.size // 2 for n in (height, width))
        return images.masked_fill(box_mask(top, left, top + self.size, left + self.size, height, width), self.fill)


@MODELS.register_module()
class BatchAutoAugment(nn.Module):
    """AutoAugment with the `cifar10`, `imagenet` or `svhn` policy. `fill` is the grey that a warp uncovers."""

    def __init__(self, policy: str = "cifar10", fill: int = 128) -> None:
        super().__init__()
        if policy not in ("cifar10", "imagenet", "svhn"):
            raise UserError(f"AutoAugment's policy is cifar10, imagenet or svhn, not {policy!r}.")
        self.policy, self.fill = policy, fill
        self._tables: dict[tuple[Any, ...], tuple[Operations, Tensor, Tensor]] = {}

    def forward(self, images: Tensor) -> Tensor:
        operations, chances, luma = self._tables_for(images)
        for chosen in self.draw(chances, len(images)).unbind(1):
            images = operations.apply(images, chosen, luma, self.fill)
        return images

    @staticmethod
    def draw(chances: Tensor, size: int) -> Tensor:
        """Return each image's two operations (N, 2), numbered as in `tabulate_policy`."""
        device = chances.device
        policy = torch.randint(len(chances), (size,), device=device)
        chosen = 4 * policy[:, None] + torch.arange(1, 5, 2, device=device) + torch.randint(2, (size, 2), device=device)
        return chosen * (torch.rand(size, 2, device=device) < chances.index_select(0, policy))

    def _tables_for(self, images: Tensor) -> tuple[Operations, Tensor, Tensor]:
        _, channels, height, width = images.shape
        if (key := (self.policy, channels, height, width, images.device)) not in self._tables:
            luma = torch.tensor(BGR_LUMA if channels == 3 else [1 / channels] * channels, device=images.device)
            self._tables[key] = *tabulate_policy(self.policy, height, width, images.device), luma
        return self._tables[key]
