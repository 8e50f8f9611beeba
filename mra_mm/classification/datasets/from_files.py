"""Data sets of image files: class folders, lists and tables."""

import os
from collections.abc import Sequence
from typing import Any

from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS

from mra_mm.classification.transforms.loading import LoadImageIfNeeded
from mra_mm.errors import UserError
from mra_mm.formats.image_files import locate_images
from mra_mm.formats.json_files import decode_json, open_json
from mra_mm.formats.labelled_images import (
    class_folders,
    class_names,
    read_image_list,
    read_labelled,
    to_labels,
)
from mra_mm.limits import check_classes
from mra_mm.longtail.seeding import SeededDraws

Records = list[dict[str, Any]]


class SeededDataset(SeededDraws, BaseDataset):
    """The base of our data sets. `pipeline` and the other arguments are those of mmpretrain's `BaseDataset`."""

    def __init__(self, pipeline: Sequence[Any] = (), **kwargs: Any) -> None:
        # Configs keep the stock name for the inferencers. Ours decodes alike, and names a bad file in one message.
        steps = [LoadImageIfNeeded() if step == dict(type="LoadImageFromFile") else step for step in pipeline]
        super().__init__(pipeline=steps, **kwargs)


@DATASETS.register_module()
class ImageList(SeededDataset):
    """A list of `path label` lines, as ImageNet-LT, iNaturalist18 and Places-LT are published.

    Args:
        ann_file: The list. Its paths start from `data_root`.
        num_classes: Needed unless `classes` names them.
        check_images: Stop at the start if a listed file is missing.
    """

    def __init__(self, ann_file: str, num_classes: int | None = None, check_images: bool = True, **kwargs: Any) -> None:
        self.num_classes, self.check_images = num_classes, check_images
        super().__init__(ann_file=ann_file, **kwargs)

    def load_data_list(self) -> Records:
        check_classes(self.num_classes or 0, self.ann_file)
        classes = self._metainfo.setdefault("classes", tuple(map(str, range(self.num_classes or 0))))
        if not classes or self.num_classes not in (None, len(classes)):
            raise UserError(f"The data set of {self.ann_file} needs num_classes or classes, and they must agree.")
        listed = read_image_list(self.ann_file, len(classes))
        names = [name for name, _ in listed]
        names = locate_images(names, self.img_prefix, self.ann_file) if self.check_images else names
        return _file_records(self.img_prefix, names, [label for _, label in listed])


@DATASETS.register_module()
class LabelledImages(SeededDataset):
    """Class folders, a `path label` list or a CSV file, whose classes are the names that occur in it.

    Args:
        source: The folder or file.
        images: The folder that a file's paths start from. By default the file's own.
        classes_from: The training set's `source`, which fixes the labels of a validation set.
        without, only: A JSON list of paths in `source`, to leave out or to keep alone. `mra-mm init` writes one.
    """

    def __init__(
        self,
        source: str,
        images: str | None = None,
        classes_from: str | None = None,
        without: str | None = None,
        only: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.source, self.classes_from, self.without, self.only = source, classes_from, without, only
        self.images = images or (source if os.path.isdir(source) else os.path.dirname(source))
        super().__init__(ann_file="", **kwargs)

    def load_data_list(self) -> Records:
        records = read_labelled(self.source)
        names = self.CLASSES or self.class_names(records)
        self._metainfo["classes"] = tuple(names)
        if held_out := self.only or self.without:
            with open_json(held_out) as file:
                listed = decode_json(file.read(), set[str], held_out, "It should be a list of image paths.")
            records = [record for record in records if (record[0] in listed) == bool(self.only)]
        files = [name for name, _ in records]
        files = files if os.path.isdir(self.source) else locate_images(files, self.images, self.source)
        return _file_records(self.images, files, to_labels(records, names, self.source))

    def class_names(self, records: list[tuple[str, str]]) -> Sequence[str]:
        return class_names(read_labelled(self.classes_from) if self.classes_from else records)


@DATASETS.register_module()
class ClassFolders(LabelledImages):
    """Images in `data_root/<split>/<class>/`.

    The classes are `train_split`'s folders, even empty ones, or `classes`.
    """

    def __init__(self, data_root: str, split: str = "train", train_split: str = "train", **kwargs: Any) -> None:
        root = os.path.expanduser(data_root)
        source, training = os.path.join(root, split), os.path.join(root, train_split)
        super().__init__(source=source, classes_from=training, images=None, without=None, only=None, **kwargs)

    def class_names(self, records: list[tuple[str, str]]) -> Sequence[str]:
        return list(class_folders(self.classes_from or self.source))


def _file_records(root: str, names: Sequence[str], labels: Sequence[int]) -> Records:
    pairs = zip(names, labels, strict=True)
    return [dict(img_path=os.path.join(root, name), gt_label=label) for name, label in pairs]
