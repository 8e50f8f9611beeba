"""Long-tailed cuts of CIFAR and of scikit-learn's digits, which hold their images in memory."""

import os
from http.client import HTTPException
from typing import Any

import numpy as np
from mmpretrain.datasets import CIFAR10, CIFAR100
from mmpretrain.registry import DATASETS

from mra_mm.errors import UserError
from mra_mm.longtail.subsets import long_tail_indices

from .from_files import ClassFolders, Records, SeededDataset


@DATASETS.register_module()
class CIFARLT(SeededDataset):
    """CIFAR-10-LT or CIFAR-100-LT, downloaded to `data_root`. The test set is whole.

    Args:
        num_classes: 10 or 100, which chooses the set.
        split: `train` or `test`.
        imbalance: The largest class over the smallest; 100 unless given.
        profile: `exp` or `step`.
        folders: Read `folders/train` and `folders/test` as class folders instead, and take them as they are.
        download: Fetch the set if `data_root` lacks it.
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
            folders = ClassFolders(self.folders, self.split, classes=self.CLASSES, lazy_init=True)
            records = folders.load_data_list()
            self._metainfo["classes"] = folders.CLASSES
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
class DigitsLT(SeededDataset):
    """scikit-learn's 8×8 handwritten digits: 50 of each for testing, and a long-tailed cut of the rest for training.

    Args:
        split: `train` or `test`.
        imbalance: The largest training class over the smallest.
    """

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


def _cut(records: Records, imbalance: float, profile: str = "exp") -> Records:
    return [records[index] for index in long_tail_indices([r["gt_label"] for r in records], imbalance, profile)]
