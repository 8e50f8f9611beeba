"""The one description of a detection set, whatever its format: its annotations, held as columns."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mra_mm.ops.ranges import concatenated_ranges

from .coco import parse_annotations
from .column_cache import Columns, cached_columns, map_columns
from .ids import Ids
from .image_files import locate_images
from .image_folder import find_images
from .images import measure_images
from .json_files import encode_json
from .segmentations import decode_segmentation


class Annotations:
    """The checked, read-only content of one annotation file, or of one part of another format.

    An *image* is a position in the file's image list. A *label* is the rank of a category id among the sorted ids.
    A *row* is a position among the annotations, which are grouped by image and otherwise keep the file's order.

    Attributes:
        category_ids, names, frequencies: (C,) by label. A frequency is "r", "c", "f" or "".
        image_ids, heights, widths, file_names: (I,) by image. File names are UTF-8 bytes.
        bounds: (I + 1,); image ``i`` owns the rows from ``bounds[i]`` to ``bounds[i + 1]``.
        labels, areas, crowd, ignore, has_mask: (A,) by row.
        boxes: (A, 4) as x, y, width, height.
        placeholders: (C,) whether a category is no class, and no object has it.
        image_keys, category_keys: The ids as the file has them. Where those are text, the ids above are positions.
        root: The folder that the file names start from, if the format settles that.
        notes: What the reader left out or changed.
        groups: Each image's value in the column that `--group-by` names.
        federated: Whether the images carry LVIS's lists of negative classes.
        has_groups: Whether the file is an LVIS one that states every class's frequency group.
    """

    def __init__(
        self,
        path: str,
        columns: Columns,
        cache_entry: Path | None = None,
        root: Path | None = None,
        groups: list[str] | None = None,
    ) -> None:
        self.path, self._columns, self._cache_entry, self.root, self.groups = path, columns, cache_entry, root, groups
        texts = json.loads(columns["texts_json"].tobytes())
        self.image_keys = Ids(columns["image_ids"], texts["image_ids"], "images")
        self.category_keys = Ids(columns["category_ids"], texts["category_ids"], "categories")
        self.notes: list[str] = texts["notes"]
        self.placeholders = columns["placeholders"]
        self.category_ids = columns["category_ids"]
        self.category_ids_in_file_order = columns["category_ids_in_file_order"]
        self.names: tuple[str, ...] = tuple(texts["names"])
        self.frequencies = columns["frequencies"]
        self.image_ids, self.file_names = columns["image_ids"], columns["file_names"]
        self.heights, self.widths = columns["heights"], columns["widths"]
        self.bounds, self.labels = columns["bounds"], columns["labels"]
        self.boxes, self.areas, self.has_mask = columns["boxes"], columns["areas"], columns["has_mask"]
        self.crowd, self.ignore = columns["crowd"], columns["ignore"]
        self.federated = bool(columns["federated"][0])
        self.has_groups = self.federated and "" not in self.frequencies

    @classmethod
    def load(cls, path: str | Path, images: Path | None = None) -> "Annotations":
        """Read a COCO, LVIS v0.5 or LVIS v1 file, through the cache. `images` are opened if it lacks their sizes."""

        def measure(names: list[str]) -> list[tuple[int, int]]:
            root = images or find_images(Path(path), names)
            return measure_images(root, locate_images(names, root, path))

        return cls(str(path), *cached_columns(str(path), lambda data, name: parse_annotations(data, name, measure)))

    @classmethod
    def from_object(cls, content: Any, name: str = "the annotations") -> "Annotations":
        """Take what `json.load` gives for such a file."""
        return cls(name, parse_annotations(encode_json(content, name), name))

    def __reduce__(self) -> tuple[Any, ...]:
        # A spawned worker maps the cache again, where pickling the arrays would give it a private copy.
        if self._cache_entry is None:
            return Annotations, (self.path, self._columns, None, self.root, self.groups)
        return _remap, (self.path, self._cache_entry)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Annotations":
        return self

    @cached_property
    def image_of_id(self) -> dict[int, int]:
        """Map image ids to images."""
        return {image_id: image for image, image_id in enumerate(self.image_ids.tolist())}

    @property
    def files(self) -> list[str]:
        """The file names as text. They are not kept, because each worker would come to own a copy."""
        return [name.decode(errors="surrogateescape") for name in self.file_names.tolist()]

    def without_placeholders(self) -> "Annotations":
        if not self.placeholders.any() or self.federated:
            return self
        kept, columns = ~self.placeholders, dict(self._columns)
        texts = json.loads(columns["texts_json"].tobytes())
        for key in ("names", "category_ids"):
            texts[key] = texts[key] and [text for text, keep in zip(texts[key], kept, strict=True) if keep]
        columns |= {key: columns[key][kept] for key in ("category_ids", "frequencies", "placeholders")}
        in_file_order = self.category_ids_in_file_order
        columns["category_ids_in_file_order"] = in_file_order[np.isin(in_file_order, columns["category_ids"])]
        columns["labels"] = (np.cumsum(kept) - 1)[self.labels]
        columns["texts_json"] = np.frombuffer(json.dumps(texts).encode(), np.uint8)
        return Annotations(self.path, columns, None, self.root, self.groups)

    def locate(self, images: np.ndarray, root: str | Path) -> dict[int, str]:
        """Check that the images lie under `root`. Return the names on disk of those that are spelt otherwise there."""
        every, chosen = self.files, images.tolist()
        names = [every[image] for image in chosen]
        found = locate_images(
            names, root, self.path, lambda at: f"images[{chosen[at]}] (id {self.image_keys.own(chosen[at])})", every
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

    def is_box_only(self, row: int) -> bool:
        """Whether an object was given no mask at all, which is not the same as an unusable one."""
        return not self._part("segmentation_json", "segmentation_bounds", row).tobytes().strip(b"[]nul \t\r\n")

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
    try:
        return Annotations(path, map_columns(cache_entry), cache_entry)
    except OSError:  # somebody has emptied the cache
        return Annotations.load(path)
