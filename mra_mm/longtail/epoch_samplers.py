"""Epoch-based samplers for classification. The order depends on the seed and the epoch alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler
from mmengine.registry import DATA_SAMPLERS

from mra_mm.errors import UserError

from .counts import instance_labels
from .seeding import Draw, derive_seed


@DATA_SAMPLERS.register_module()
class ShuffleSampler(DefaultSampler):
    """Every sample once an epoch. Each index is a `Draw`, so its augmentation is the same after a resume.

    All ranks make the same plan and take every `world_size`-th entry of it.

    Args:
        images: The length of an epoch, in place of the data set's. A short run is then one short epoch.
    """

    def __init__(self, dataset: Any, seed: int | None = None, images: int | None = None) -> None:
        super().__init__(dataset, seed=seed)
        if images is not None:
            if images < 1:
                raise UserError(f"A sampler's `images` is the length of an epoch, and so at least 1, not {images}.")
            self.num_samples = -(-images // self.world_size)
            self.total_size = self.num_samples * self.world_size

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng(derive_seed(self.seed, self.epoch))
        mine = slice(self.rank, None, self.world_size)
        indices = self.plan(random)[mine].tolist()
        if hasattr(self.dataset, "__getitems__"):  # it serves whole batches, which are augmented later
            return iter(indices)
        return map(Draw, indices, random.integers(2**63, size=(self.total_size,))[mine].tolist())

    def plan(self, random: np.random.Generator) -> np.ndarray:
        """The `total_size` indices of this epoch, for all ranks."""
        return np.resize(random.permutation(len(self.dataset)), self.total_size)


@DATA_SAMPLERS.register_module()
class ClassBalancedSampler(ShuffleSampler):
    """CB-RS: draw a class that has samples uniformly, then one of its samples. An epoch keeps its length."""

    def __init__(self, dataset: Any, seed: int | None = None, images: int | None = None) -> None:
        super().__init__(dataset, seed, images)
        indices, labels = instance_labels(dataset)
        self._by_class = indices[np.argsort(labels, kind="stable")]
        self._sizes = np.unique(labels, return_counts=True)[1]

    def plan(self, random: np.random.Generator) -> np.ndarray:
        classes = random.integers(len(self._sizes), size=self.total_size)
        starts = self._sizes.cumsum() - self._sizes
        return self._by_class[starts[classes] + random.integers(self._sizes[classes])]


@DATA_SAMPLERS.register_module()
class DeferredSampler(ClassBalancedSampler):
    """DRS (Cao et al. 2019): plain shuffling, then class-balanced sampling from the epoch of index `start_epoch`."""

    def __init__(self, dataset: Any, start_epoch: int, seed: int | None = None, images: int | None = None) -> None:
        super().__init__(dataset, seed, images)
        if start_epoch < 0 or start_epoch != int(start_epoch):
            raise UserError(f"start_epoch is the index of an epoch, such as 160, not {start_epoch}.")
        self.start_epoch = start_epoch

    def plan(self, random: np.random.Generator) -> np.ndarray:
        return super().plan(random) if self.epoch >= self.start_epoch else ShuffleSampler.plan(self, random)


@DATA_SAMPLERS.register_module()
class TemperedSampler(ClassBalancedSampler):
    """Draw classes in proportion to their sizes to the `power`: 0 is balanced, and 1 is the data's own distribution.

    No image comes twice in an epoch before all of its class have come, so a short run sees as many as it can.
    `LogitAdjustedLoss(tau=power)` is Balanced Softmax for these draws.
    """

    def __init__(self, dataset: Any, power: float = 0.5, seed: int | None = None, images: int | None = None) -> None:
        super().__init__(dataset, seed, images)
        self.power = power

    def plan(self, random: np.random.Generator) -> np.ndarray:
        bounds = np.cumsum(self._sizes.astype(float) ** self.power)
        # Evenly spaced draws give each class its share, to within one image.
        spots = (np.arange(self.total_size) + random.random()) * (bounds[-1] / self.total_size)
        draws = np.bincount(np.searchsorted(bounds[:-1], spots, "right"), minlength=len(bounds))
        classes = np.split(self._by_class, self._sizes.cumsum()[:-1])
        chosen = [np.resize(random.permutation(own), count) for own, count in zip(classes, draws, strict=True)]
        return random.permutation(np.concatenate(chosen))
