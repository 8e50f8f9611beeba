"""COCO and LVIS annotations, held as columns."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mra_mm.formats.coco import parse_annotations
from mra_mm.formats.column_cache import Columns, cached_columns, map_columns
from mra_mm.formats.image_files import locate_images
from mra_mm.formats.json_files import encode_json
from mra_mm.formats.segmentations import decode_segmentation
from mra_mm.ops.ranges import concatenated_ranges


class Annotations:
    """The checked, read-only content of one annotation file.

    An *image* is a position in the file's image list. A *label* is the rank of a category id among the sorted ids.
    A *row* is a position among the annotations, which are grouped by image and otherwise keep the file's order.

    Attributes:
        category_ids, names, frequencies: (C,) by label. A frequency is "r", "c", "f" or "".
        image_ids, heights, widths, file_names: (I,) by image. File names are UTF-8 bytes.
        bounds: (I + 1,); image ``i`` owns the rows from ``bounds[i]`` to ``bounds[i + 1]``.
        labels, areas, crowd, ignore, has_mask: (A,) by row.
        boxes: (A, 4) as x, y, width, height.
        federated: Whether the images carry LVIS's lists of negative classes.
        has_groups: Whether the file is an LVIS one that states every class's frequency group.
    """

    def __init__(self, path: str, columns: Columns, cache_entry: Path | None = None) -> None:
        self.path, self._columns, self._cache_entry = path, columns, cache_entry
        self.category_ids = columns["category_ids"]
        self.category_ids_in_file_order = columns["category_ids_in_file_order"]
        self.names: tuple[str, ...] = tuple(msgspec.json.decode(columns["names_json"].data))
        self.frequencies = columns["frequencies"]
        self.image_ids, self.file_names = columns["image_ids"], columns["file_names"]
        self.heights, self.widths = columns["heights"], columns["widths"]
        self.bounds, self.labels = columns["bounds"], columns["labels"]
        self.boxes, self.areas, self.has_mask = columns["boxes"], columns["areas"], columns["has_mask"]
        self.crowd, self.ignore = columns["crowd"], columns["ignore"]
        self.federated = bool(columns["federated"][0])
        self.has_groups = self.federated and "" not in self.frequencies

    @classmethod
    def load(cls, path: str | Path) -> "Annotations":
        """Read a COCO, LVIS v0.5 or LVIS v1 file, through the cache."""
        return cls(str(path), *cached_columns(str(path), parse_annotations))

    @classmethod
    def from_object(cls, content: Any, name: str = "the annotations") -> "Annotations":
        """Take what `json.load` gives for such a file."""
        return cls(name, parse_annotations(encode_json(content, name), name))

    def __reduce__(self) -> tuple[Any, ...]:
        # A spawned worker maps the cache again, where pickling the arrays would give it a private copy.
        if self._cache_entry is None:
            return Annotations, (self.path, self._columns)
        return _remap, (self.path, self._cache_entry)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Annotations":
        return self

    @cached_property
    def image_of_id(self) -> dict[int, int]:
        """Map image ids to images."""
        return {image_id: image for image, image_id in enumerate(self.image_ids.tolist())}

    def locate(self, images: np.ndarray, root: str | Path) -> dict[int, str]:
        """Check that the images lie under `root`. Return the names on disk of those that are spelt otherwise there."""
        every, chosen = [name.decode() for name in self.file_names.tolist()], images.tolist()
        names = [every[image] for image in chosen]
        found = locate_images(
            names, root, self.path, lambda at: f"images[{chosen[at]}] (id {self.image_ids[chosen[at]]})", every
        )
        return {image: own for image, name, own in zip(chosen, names, found, strict=True) if own != name}

    def rows(self, image: int) -> np.ndarray:
        """Return an image's rows."""
        return np.arange(self.bounds[image], self.bounds[image + 1])

    def size(self, image: int) -> tuple[int, int]:
        """Return an image's height and width."""
        return int(self.heights[image]), int(self.widths[image])

    def segmentation(self, row: int) -> Any:
        """Return a row's RLE dict or its list of polygons, which is empty if it has no mask."""
        return decode_segmentation(self._part("segmentation_json", "segmentation_bounds", row).data)

    def negative_labels(self, image: int) -> np.ndarray:
        """Return the classes that are known to be absent from an image."""
        return self._part("negative_labels", "negative_bounds", image)

    def not_exhaustive_labels(self, image: int) -> np.ndarray:
        """Return the classes of which an image may hold instances that are not annotated."""
        return self._part("not_exhaustive_labels", "not_exhaustive_bounds", image)

    def usable_boxes(self, rows: np.ndarray, images: np.ndarray | int) -> np.ndarray:
        """Say which rows have a box to train on: as in mmdet, not one under a pixel wide or outside its image."""
        x, y, w, h = self.boxes[rows].T
        return (w >= 1) & (h >= 1) & (x < self.widths[images]) & (y < self.heights[images]) & (x + w > 0) & (y + h > 0)

    def instance_labels(self, images: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each instance's position in ``images`` (default: all) and its label. Crowds do not count."""
        images = np.arange(len(self.image_ids)) if images is None else images
        owners, rows = concatenated_ranges(self.bounds[images], np.diff(self.bounds)[images])
        counted = ~(self.crowd[rows] | self.ignore[rows])
        return owners[counted], self.labels[rows[counted]]

    def _part(self, values: str, bounds: str, index: int) -> np.ndarray:
        start, stop = self._columns[bounds][index : index + 2].tolist()
        return self._columns[values][start:stop]


def _remap(path: str, cache_entry: Path) -> Annotations:
    return Annotations(path, map_columns(cache_entry), cache_entry)
