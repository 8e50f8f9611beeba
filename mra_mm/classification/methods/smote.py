"""SMOTE (Chawla et al. 2002) on images."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
from mmpretrain.registry import DATASETS
from tqdm import tqdm

from mra_mm.classification.transforms.loading import load_image
from mra_mm.longtail.counts import instance_labels
from mra_mm.longtail.seeding import Draw, seed_host


@DATASETS.register_module()
class SMOTE:
    """Wraps `dataset`, for use with `ClassBalancedSampler`. A draw from a class of n images is synthetic with
    probability `1 - n / n_max`, which is the share of synthetic images when all classes are filled up to the largest.

    A synthetic image lies at a uniform point between an image and one of the `neighbours` nearest of its class, both
    after the pipeline. Distances are measured once, between thumbnails of side `thumbnail`.
    """

    def __init__(self, dataset: Any, neighbours: int = 5, thumbnail: int = 16) -> None:
        self.dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        self._labels = instance_labels(self.dataset)[1]
        sizes = np.bincount(self._labels)
        self._synthetic_share = 1 - sizes / sizes.max()
        self._neighbours = np.empty((len(self), neighbours), np.int64)
        self._found = np.minimum(sizes - 1, neighbours)
        self._find_neighbours(self._thumbnails(thumbnail))

    @property
    def metainfo(self) -> dict[str, Any]:
        return self.dataset.metainfo

    def instance_labels(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self)), self._labels

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if isinstance(index, Draw):
            seed_host(index.seed)
        sample, label = self.dataset[int(index)], self._labels[index]
        if self._found[label] and np.random.rand() < self._synthetic_share[label]:
            other = self.dataset[int(self._neighbours[index, np.random.randint(self._found[label])])]["inputs"]
            blend = sample["inputs"].float().lerp(other.float(), np.random.rand())
            sample["inputs"] = (blend if other.is_floating_point() else blend.round()).to(other.dtype)
        return sample

    def _thumbnails(self, side: int) -> np.ndarray:
        def shrink(index: int) -> np.ndarray:
            image = load_image(self.dataset.get_data_info(index))
            return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA).ravel()

        with ThreadPoolExecutor() as pool:
            return np.stack(list(tqdm(pool.map(shrink, range(len(self))), "SMOTE", len(self), delay=5, leave=False)))

    def _find_neighbours(self, points: np.ndarray) -> None:
        from sklearn.neighbors import NearestNeighbors

        for label in np.flatnonzero(self._found > 0):
            members, count = np.flatnonzero(self._labels == label), self._found[label]
            search = NearestNeighbors(n_neighbors=count).fit(points[members].astype(np.float32))
            self._neighbours[members, :count] = members[search.kneighbors(return_distance=False)]
