"""Endless samplers whose order and augmentation follow from the seed, for iteration-based training."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import torch
from mmengine.dataset import InfiniteSampler
from mmengine.logging import print_log
from mmengine.registry import DATA_SAMPLERS
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.functional import class_frequencies, repeat_factors
from mra_mm.longtail.counts import count_classes, instance_labels
from mra_mm.longtail.seeding import Draw, derive_seed
from mra_mm.longtail.thresholds import REPEAT_THRESHOLDS, Threshold, check_threshold, resolve_threshold


@DATA_SAMPLERS.register_module()
class SeededInfiniteSampler(InfiniteSampler):
    """Each image once an epoch. The ranks take turns along one shared stream of draws."""

    def __init__(self, dataset: Any, shuffle: bool = True, seed: int | None = None) -> None:
        super().__init__(dataset, shuffle, seed)
        if not self.size:
            raise UserError("The training set has no image. Check its ann_file, data_root and filter_cfg.")

    def epoch_indices(self, generator: torch.Generator) -> Tensor:
        return torch.arange(self.size)

    def __iter__(self) -> Iterator[Draw]:
        for position, index in islice(enumerate(self._infinite_indices()), self.rank, None, self.world_size):
            yield Draw(index, derive_seed(self.seed, position, index))

    def _infinite_indices(self) -> Iterator[int]:
        for epoch in count():
            generator = torch.Generator().manual_seed(derive_seed(self.seed, epoch))
            indices = self.epoch_indices(generator)
            if self.shuffle:
                indices = indices[torch.randperm(len(indices), generator=generator)]
            yield from indices.tolist()


@DATA_SAMPLERS.register_module()
class RepeatFactorSampler(SeededInfiniteSampler):
    """Repeat the images of rare classes (Gupta et al., CVPR 2019).

    Factors are rounded at random each epoch. mmengine's `ClassBalancedDataset` rounds up, so 1.01 becomes 2.

    Args:
        threshold: Classes in less than this fraction of the images are repeated.
        instance_aware: A class's frequency is the geometric mean of its shares of the images and of the instances
            (Yaman et al. 2023), so that a class with few instances an image is repeated more.
    """

    def __init__(
        self,
        dataset: Any,
        threshold: Threshold = "auto",
        instance_aware: bool = False,
        shuffle: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(dataset, shuffle, seed)
        counts = count_classes(dataset)
        self.threshold = resolve_threshold(check_threshold(threshold), counts, REPEAT_THRESHOLDS)
        instances = torch.tensor(counts.instances) if instance_aware else None
        frequencies = class_frequencies(torch.tensor(counts.images), counts.num_images, instances)
        image_index, labels = (torch.tensor(array) for array in instance_labels(dataset))
        self.factors = repeat_factors(frequencies, image_index, labels, self.size, self.threshold)
        print_log(
            f"Repeat-factor sampling: threshold {self.threshold:.3g} repeats {int((self.factors > 1).sum())} of "
            f"{self.size} images, up to {self.factors.max():.2f} times; an epoch has {self.factors.sum():.0f} draws.",
            "current",
        )

    def epoch_indices(self, generator: torch.Generator) -> Tensor:
        repeats = self.factors + torch.rand(self.size, generator=generator, dtype=torch.float64)
        return torch.repeat_interleave(repeats.long())
