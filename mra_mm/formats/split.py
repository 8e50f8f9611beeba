"""One view of a training or validation set, whatever its format."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mra_mm.arguments import PathLike, optional_path
from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.image_files import is_image, locate_images
from mra_mm.formats.labelled_images import class_names, read_labelled, to_labels
from mra_mm.longtail.counts import images_per_class
from mra_mm.longtail.groups import LVIS_GROUPS, LVIS_THRESHOLDS, SHOT_GROUPS, SHOT_THRESHOLDS, group_indices

from .layout import find_images, find_sources, role


@dataclass(frozen=True)
class Split:
    """Attributes:
    source: The class folders, list, CSV file or annotation file.
    root: The folder that `files` start from.
    owners, labels: (N,) for each instance, its position in `files` and in `names`.
    annotations: The content of an annotation file. None means classification.
    """

    source: Path
    root: Path
    files: list[str]
    names: list[str]
    owners: np.ndarray
    labels: np.ndarray
    annotations: Annotations | None = None

    @property
    def task(self) -> str:
        return "classification" if self.annotations is None else "detection"

    @property
    def has_masks(self) -> bool:
        """Training ignores an instance without a mask, so a few stray masks must not make a mask model."""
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

    def path(self, image: int) -> str:
        return os.path.join(self.root, self.files[image])

    def paths(self) -> list[str]:
        """Return each image's path on disk, or stop if some are missing."""
        return [os.path.join(self.root, name) for name in locate_images(self.files, self.root, self.source)]


def read_data(
    data: PathLike, val: PathLike | None = None, images: PathLike | None = None, val_images: PathLike | None = None
) -> tuple[Split, Split | None]:
    """Read what a user points at. `images` and `val_images` are looked for when they are None."""
    val, images, val_images = map(optional_path, (val, images, val_images))
    source, found_val = find_sources(Path(data).expanduser())
    train = read_split(source, images)
    if (val_source := val or found_val) is None:
        return train, None
    if val is None and role(val_source.name) == "test" and not _labelled(val_source):
        return train, None
    other = read_split(val_source, val_images)
    if images and not val_images and not os.path.isfile(other.path(0)):
        other = replace(other, root=images)
    if other.task != train.task:
        raise UserError(f"{source} is for {train.task}, but {val_source} is for {other.task}.")
    return train, other if val or len(other.labels) else None


def read_scored_part(data: Path, images: Path | None) -> Split:
    """Read the part of a data set that a model is scored on: not its training part, if it has another."""
    source, other = find_sources(data.expanduser())
    return read_split(other if other and _labelled(other) else source, images)


def read_split(source: Path, images: Path | None = None) -> Split:
    source = Path(os.path.abspath(source.expanduser()))
    if is_image(source.name) and source.is_file():
        raise UserError(f"{source} is one image. Give class folders, a list, a CSV file, or a COCO or LVIS file.")
    if source.suffix.lower() == ".json":
        return _read_annotations(source, images)
    records = read_labelled(source)
    files, names = [path for path, _ in records], class_names(records)
    root = source if source.is_dir() else images or find_images(source, files)
    return Split(source, root, files, names, np.arange(len(files)), np.array(to_labels(records, names, source)))


def _read_annotations(source: Path, images: Path | None) -> Split:
    annotations = Annotations.load(source)
    files = [name.decode() for name in annotations.file_names.tolist()]
    root = images or find_images(source, files)
    return Split(source, root, files, list(annotations.names), *annotations.instance_labels(), annotations)


def _labelled(source: Path) -> bool:
    """A competition's test list names images, but no classes."""
    try:
        return source.suffix.lower() == ".json" or bool(read_labelled(source))
    except UserError:
        return False
