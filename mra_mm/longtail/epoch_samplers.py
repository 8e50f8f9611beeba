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
    """

    def __init__(self, dataset: Any, seed: int | None = None) -> None:
        super().__init__(dataset, seed=seed)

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

    def __init__(self, dataset: Any, seed: int | None = None) -> None:
        super().__init__(dataset, seed)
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

    def __init__(self, dataset: Any, start_epoch: int, seed: int | None = None) -> None:
        super().__init__(dataset, seed)
        if start_epoch < 0 or start_epoch != int(start_epoch):
            raise UserError(f"start_epoch is the index of an epoch, such as 160, not {start_epoch}.")
        self.start_epoch = start_epoch

    def plan(self, random: np.random.Generator) -> np.ndarray:
        return super().plan(random) if self.epoch >= self.start_epoch else ShuffleSampler.plan(self, random)
