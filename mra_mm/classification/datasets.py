"""Long-tailed classification data sets. All give BGR images, like the stack's image loader."""

import os
from collections.abc import Iterable, Sequence
from http.client import HTTPException
from typing import Any

import numpy as np
from mmpretrain.datasets import CIFAR10, CIFAR100, BaseDataset
from mmpretrain.registry import DATASETS

from mra_mm.data.cifar_lt import long_tail_indices
from mra_mm.data.draws import SeededDraws
from mra_mm.data.json_files import decode_json, open_json
from mra_mm.data.labelled_images import (
    class_folders,
    class_names,
    read_class_folders,
    read_image_list,
    read_labelled,
    require_images,
    to_labels,
)
from mra_mm.data.limits import check_classes
from mra_mm.errors import UserError

from .images import LoadImageIfNeeded

Records = list[dict[str, Any]]


class _SeededDataset(SeededDraws, BaseDataset):
    def __init__(self, pipeline: Sequence[Any] = (), **kwargs: Any) -> None:
        # Configs keep the stock name for the inferencers. Ours decodes alike, and names a bad file in one message.
        steps = [LoadImageIfNeeded() if step == dict(type="LoadImageFromFile") else step for step in pipeline]
        super().__init__(pipeline=steps, **kwargs)

    def _read_folders(self, root: str, split: str, train_split: str = "train") -> Records:
        classes = self.CLASSES or tuple(class_folders(os.path.join(root, train_split)))
        self._metainfo["classes"] = classes
        return _file_records(read_class_folders(os.path.join(root, split), classes))


@DATASETS.register_module()
class ClassFolders(_SeededDataset):
    """Images in `data_root/<split>/<class>/`. The labels always follow `train_split`'s folders, or `classes`."""

    def __init__(self, data_root: str, split: str = "train", train_split: str = "train", **kwargs: Any) -> None:
        self.split, self.train_split = split, train_split
        super().__init__(ann_file="", data_root=os.path.expanduser(data_root), **kwargs)

    def load_data_list(self) -> Records:
        return self._read_folders(self.data_root, self.split, self.train_split)


@DATASETS.register_module()
class ImageList(_SeededDataset):
    """A list of `path label` lines, as ImageNet-LT, iNaturalist18 and Places-LT are published.

    Args:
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
        paths = [os.path.join(self.img_prefix, path) for path, _ in listed]
        paths = require_images(paths, self.ann_file) if self.check_images else paths
        return _file_records(zip(paths, (label for _, label in listed), strict=True))


@DATASETS.register_module()
class LabelledImages(_SeededDataset):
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
        names = self.CLASSES or class_names(read_labelled(self.classes_from) if self.classes_from else records)
        self._metainfo["classes"] = tuple(names)
        if held_out := self.only or self.without:
            with open_json(held_out) as file:
                listed = decode_json(file.read(), set[str], held_out, "It should be a list of image paths.")
            records = [record for record in records if (record[0] in listed) == bool(self.only)]
        paths = require_images([os.path.join(self.images, path) for path, _ in records], self.source)
        return _file_records(zip(paths, to_labels(records, names, self.source), strict=True))


@DATASETS.register_module()
class CIFARLT(_SeededDataset):
    """CIFAR-10-LT or CIFAR-100-LT, downloaded to `data_root`. The test set is whole.

    Args:
        imbalance: The largest class over the smallest; 100 unless given.
        profile: `exp` or `step`.
        folders: Read `folders/train` and `folders/test` as class folders instead, and take them as they are.
    """

    def __init__(
        self,
        num_classes: int = 10,
        split: str = "train",
        imbalance: float | None = None,
        profile: str = "exp",
        folders: str | None = None,
        data_root: str = "data/cifar",
        download: bool = True,
        **kwargs: Any,
    ) -> None:
        if folders and (imbalance is not None or profile != "exp"):
            raise UserError("Class folders are taken as they are. Leave out imbalance and profile, or folders.")
        if not folders and num_classes not in (10, 100):
            raise UserError(f"CIFAR has 10 or 100 classes, not {num_classes}. For other data, set folders.")
        self.num_classes, self.split, self.folders, self.download = num_classes, split, folders, download
        self.imbalance, self.profile = 100 if imbalance is None else imbalance, profile
        super().__init__(ann_file="", data_root=data_root, **kwargs)

    def load_data_list(self) -> Records:
        if self.folders:
            records = self._read_folders(os.path.expanduser(self.folders), self.split)
            if (found := len(self.CLASSES)) != self.num_classes:
                raise UserError(f"{self.folders} has {found} classes, not {self.num_classes}. Set num_classes={found}.")
            return records
        stock = CIFAR10 if self.num_classes == 10 else CIFAR100
        whole = stock(self.data_root, self.split, download=self.download, lazy_init=True)
        try:
            records = whole.load_data_list()
        except (OSError, RuntimeError, HTTPException) as error:
            raise UserError(
                f"Cannot get CIFAR-{self.num_classes}: {str(error).rstrip('.')}. "
                f"Unpack {stock.url} into {os.path.abspath(self.data_root)}, or give it as class folders."
            ) from error
        self._metainfo["classes"] = tuple(whole.CLASSES)
        if self.split == "train":
            records = _cut(records, self.imbalance, self.profile)
        return [{**record, "img": np.ascontiguousarray(record["img"][..., ::-1])} for record in records]


@DATASETS.register_module()
class DigitsLT(_SeededDataset):
    """scikit-learn's 8×8 handwritten digits: 50 of each for testing, and a long-tailed cut of the rest for training."""

    METAINFO = dict(classes=tuple("0123456789"))  # noqa: RUF012

    def __init__(self, split: str = "train", imbalance: float = 50, **kwargs: Any) -> None:
        self.split, self.imbalance = split, imbalance
        super().__init__(ann_file="", **kwargs)

    def load_data_list(self) -> Records:
        from sklearn.datasets import load_digits

        digits = load_digits()
        images = np.repeat(digits.images[..., None] * (255 / 16), 3, axis=3).astype(np.uint8)
        held_out = np.concatenate([np.flatnonzero(digits.target == label)[-50:] for label in range(10)])
        chosen = np.setdiff1d(np.arange(len(images)), held_out) if self.split == "train" else held_out
        records = [dict(img=images[index], gt_label=int(digits.target[index])) for index in chosen]
        return _cut(records, self.imbalance) if self.split == "train" else records


def _file_records(pairs: Iterable[tuple[str, int]]) -> Records:
    return [dict(img_path=path, gt_label=label) for path, label in pairs]


def _cut(records: Records, imbalance: float, profile: str = "exp") -> Records:
    return [records[index] for index in long_tail_indices([r["gt_label"] for r in records], imbalance, profile)]
