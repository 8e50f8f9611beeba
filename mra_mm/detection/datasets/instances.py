"""One image's instances in mmdet's form, built only when they are read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mra_mm.formats.annotations import Annotations


class LazyInstances(Sequence[dict[str, Any]]):
    """The ``instances`` entry of a data info. Samplers and test pipelines never read it, so they never pay for it."""

    def __init__(self, annotations: Annotations, image: int) -> None:
        self._annotations, self._image = annotations, image

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._instances[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._instances,)

    def labels(self) -> list[int]:
        """Return the instances' labels without decoding their masks."""
        return self._annotations.labels[self._rows].tolist()

    @cached_property
    def _rows(self) -> np.ndarray:
        rows = self._annotations.rows(self._image)
        return rows[self._annotations.usable_boxes(rows, self._image) & ~self._annotations.ignore[rows]]

    @cached_property
    def _instances(self) -> list[dict[str, Any]]:
        annotations, rows = self._annotations, self._rows
        fields = (rows, annotations.boxes[rows], annotations.labels[rows], annotations.crowd[rows].astype(int))
        return [
            {
                "bbox": [x, y, x + w, y + h],
                "bbox_label": label,
                "ignore_flag": crowd,
                "mask": annotations.segmentation(row),
            }
            for row, (x, y, w, h), label, crowd in zip(*(field.tolist() for field in fields), strict=True)
        ]
