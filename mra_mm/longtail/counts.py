"""Class counts, taken from the training set: their one source."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import zip_longest
from typing import Any

import numpy as np

from mra_mm.errors import UserError
from mra_mm.limits import check_classes


@dataclass(frozen=True)
class ClassCounts:
    """What the training set holds of each class. Every tuple is indexed by label."""

    names: tuple[str, ...]
    ids: tuple[int, ...]  # category ids in the annotation file
    images: tuple[int, ...]
    instances: tuple[int, ...]
    num_images: int  # images with at least one instance

    def __len__(self) -> int:
        return len(self.names)

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ClassCounts":
        names, ids, images, instances = (tuple(stored[key]) for key in ("names", "ids", "images", "instances"))
        return cls(names, ids, images, instances, stored["num_images"])


class NeedsCounts:
    """Mixin of a module or metric to which `ClassCountsHook` hands the counts."""

    needs_counts_at_test: bool = False
    _counts: ClassCounts | None = None

    def set_counts(self, counts: ClassCounts) -> None:
        self._counts = counts

    def forget_statistics(self) -> None:
        """Drop what a checkpoint's training gathered about its classes, because this run has other data."""

    @property
    def counts(self) -> ClassCounts:
        return self.require_counts()

    def require_counts(self) -> ClassCounts:
        if self._counts is None:
            raise UserError(
                f"{type(self).__name__} needs the training set's class counts. Run it with mra-mm, add "
                'custom_hooks = [dict(type="ClassCountsHook")] to the config, or call its set_counts().'
            )
        return self._counts


def require_same_classes(
    names: Sequence[str], source: str, others: Sequence[str], other_source: str, cure: str
) -> None:
    for label, pair in enumerate(zip_longest(names, others)):
        if pair[0] != pair[1]:
            own, other = ("missing" if name is None else repr(name) for name in pair)
            raise UserError(
                f"The classes differ: label {label} is {own} in {source}, but {other} in {other_source}. {cure}"
            )


def class_pairs(images: np.ndarray, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Given each instance's image (N,) and label (N,), return each image and class that meet, once, by image."""
    return np.divmod(np.unique(images * classes + labels), classes)


def images_per_class(images: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Given each instance's image (N,) and label (N,), return the number of images (C,) that show each class."""
    return np.bincount(class_pairs(images, labels, classes)[1], minlength=classes)


def count_classes(dataset: Any) -> ClassCounts:
    """Count a data set's classes. Wrappers that repeat images do not change the counts."""
    parts = _distinct_parts(dataset)
    names = tuple(dataset.metainfo.get("classes") or ())
    ids = tuple(dataset.metainfo.get("category_ids") or ())
    if any(tuple(part.metainfo.get("classes") or ()) != names for part in parts):
        raise UserError("The concatenated training sets have different classes. Give them one list of categories.")
    image_index, labels = _concatenated_labels(parts)
    if not len(labels):
        raise UserError("The training set has no labelled sample. Check its ann_file, data_root and classes.")
    check_classes(len(names) or labels.max() + 1, "The training set")
    names = names or tuple(str(label) for label in range(labels.max() + 1))
    size = len(names)
    if len(wrong := labels[(labels < 0) | (labels >= size)]):
        raise UserError(f"The training set has the label {wrong[0]}, but its {size} classes take 0 to {size - 1}.")
    return ClassCounts(
        names=tuple(str(name) for name in names),
        ids=tuple(int(id_) for id_ in ids or range(size)),
        images=tuple(images_per_class(image_index, labels, size).tolist()),
        instances=tuple(np.bincount(labels, minlength=size).tolist()),
        num_images=len(np.unique(image_index)),
    )


def instance_labels(dataset: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `dataset` and the label of each instance. Crowds and ignored instances are left out."""
    if hasattr(dataset, "instance_labels"):
        image_index, labels = dataset.instance_labels()
    elif hasattr(dataset, "datasets"):
        return _concatenated_labels(dataset.datasets)
    else:
        per_image = [_labels_of(dataset.get_data_info(index)) for index in range(len(dataset))]
        image_index = np.repeat(np.arange(len(per_image)), [len(labels) for labels in per_image])
        labels = [label for labels in per_image for label in labels]
    return np.asarray(image_index, np.int64), np.asarray(labels, np.int64)


def _labels_of(info: dict[str, Any]) -> list[int]:
    if "gt_label" in info:
        return np.atleast_1d(info["gt_label"]).tolist()
    return [instance["bbox_label"] for instance in info.get("instances", ()) if not instance.get("ignore_flag")]


def _concatenated_labels(parts: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *map(len, parts)])
    indices, labels = zip(*map(instance_labels, parts), strict=True)
    shifted = [index + start for index, start in zip(indices, starts, strict=False)]
    return np.concatenate(shifted), np.concatenate(labels)


def _distinct_parts(dataset: Any) -> list[Any]:
    """Strip the stock wrappers. A fold of a data set is a selection, not a repetition, so it stays."""
    if hasattr(dataset, "datasets"):
        return [part for child in dataset.datasets for part in _distinct_parts(child)]
    if hasattr(dataset, "dataset") and not hasattr(dataset, "num_splits"):
        return _distinct_parts(dataset.dataset)
    return [dataset]
