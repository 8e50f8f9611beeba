"""Per-class constants that are derived from the counts once, and kept on the device that uses them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts, NeedsCounts


class PerClassTables(NeedsCounts):
    """Tables are not buffers: they stay out of checkpoints, so fine-tuning never inherits another set's counts."""

    _tables: dict[tuple[Any, ...], Tensor]

    def set_counts(self, counts: ClassCounts) -> None:
        if counts != self._counts:
            super().set_counts(counts)
            self._tables = {}

    def per_class(self, like: Tensor, formula: Callable[..., Tensor], *args: float) -> Tensor:
        """Return `formula(counts, *args)`, of shape (C,), on the device of `like` (N, C)."""
        counts, key = self.counts, (like.device, formula, *args)
        if len(counts) != like.size(1):
            raise UserError(
                f"The model has {like.size(1)} classes and the training set has {len(counts)}. "
                f"Set num_classes={len(counts)}."
            )
        if key not in self._tables:
            self._tables[key] = formula(torch.tensor(counts.images), *args).to(like.device)
        return self._tables[key]
