"""One view of a training, validation or test set, whatever its task and format."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mra_mm.longtail.counts import images_per_class
from mra_mm.longtail.groups import LVIS_GROUPS, LVIS_THRESHOLDS, SHOT_GROUPS, SHOT_THRESHOLDS, group_indices

from .annotations import Annotations
from .image_files import locate_images
from .image_folder import find_images
from .names import listed
from .sources import Source


@dataclass(frozen=True)
class Split:
    """Attributes:
    root: The folder that `files` start from.
    owners, labels: (N,) for each instance, its position in `files` and in `names`.
    annotations: A detection set's. None means classification.
    notes: What the reader left out or changed.
    kept_together: Each image's value in the column that `--group-by` names.
    had_placeholders: Whether categories that are no class were left out.
    """

    source: Source
    root: Path
    files: list[str]
    names: list[str]
    owners: np.ndarray
    labels: np.ndarray
    annotations: Annotations | None = None
    notes: list[str] = field(default_factory=list)
    kept_together: list[str] | None = None
    had_placeholders: bool = False

    @property
    def task(self) -> str:
        return "classification" if self.annotations is None else "detection"

    @property
    def has_masks(self) -> bool:
        """A few stray masks must not make a mask model."""
        return self.annotations is not None and self.annotations.has_mask.sum() > len(self.annotations.has_mask) / 2

    @cached_property
    def counts(self) -> np.ndarray:
        """(C,) images of each class."""
        return images_per_class(self.owners, self.labels, len(self.names))

    @property
    def group_names(self) -> tuple[str, ...]:
        return SHOT_GROUPS if self.annotations is None else LVIS_GROUPS

    def groups(self) -> list[str]:
        """Each class's group. An LVIS file states them, for the full training set."""
        if self.annotations is not None and self.annotations.has_groups:
            return [LVIS_GROUPS["rcf".index(letter)] for letter in self.annotations.frequencies]
        thresholds = SHOT_THRESHOLDS if self.annotations is None else LVIS_THRESHOLDS
        return [self.group_names[index] for index in group_indices(self.counts, thresholds)]

    def dataset_arguments(self) -> dict[str, Any]:
        """Return the arguments with which the task's data set class reads this split."""
        source, root = self.source, Path(os.path.abspath(self.root))
        own = {key: value for key in ("part", "label_column", "group_by") if (value := getattr(source, key))}
        if self.annotations is None:
            return dict(source=source.path, **({} if source.format == "folders" else dict(images=root)), **own)
        prefix = root if source.format in ("voc", "boxes") else ""  # without one, their readers look for the images
        placeholders = dict(drop_placeholders=True) if self.had_placeholders else {}
        return dict(ann_file=source.path, data_root=root, data_prefix=dict(img=prefix), **own, **placeholders)

    @cached_property
    def paths(self) -> list[str]:
        """Each image's path on disk. It raises `MissingImages`."""
        found = (
            self.files if self.source.format == "folders" else locate_images(self.files, self.root, self.source.path)
        )
        return [os.path.join(self.root, name) for name in found]


def read_split(source: Source, images: Path | None = None, known: Collection[str] = ()) -> Split:
    """`images` is the folder that the file's names start from. `known` are a trained model's classes."""
    if source.task == "detection":
        whole = source.annotations(images)
        kept = whole.without_placeholders()
        dropped = [whole.names[label] for label in np.flatnonzero(whole.placeholders)] if kept is not whole else []
        notes = whole.notes + listed(f"Placeholders among the categories of {source}, which are left out", dropped)
        root = kept.root or images or find_images(source.path, kept.files)
        instances = kept.instance_labels()
        return Split(source, root, kept.files, list(kept.names), *instances, kept, notes, kept.groups, bool(dropped))
    labelled = source.labelled(known)
    names = labelled.classes()
    root = (
        source.path if source.format == "folders" else images or find_images(source.path, labelled.files, source.part)
    )
    owners, labels = np.arange(len(labelled.files)), np.array(labelled.labels(names), np.int64)
    return Split(source, root, labelled.files, names, owners, labels, None, labelled.notes, labelled.groups)
