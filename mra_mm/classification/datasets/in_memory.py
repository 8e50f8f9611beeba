"""The fast path's data set: every image decoded once, held as uint8 on the device, and handed out a batch at a time."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.dataset import COLLATE_FUNCTIONS, Compose
from mmengine.device import get_device
from mmpretrain.registry import DATASETS, TRANSFORMS
from torch import Tensor
from tqdm import tqdm

from mra_mm.classification.transforms.loading import load_image
from mra_mm.classification.transforms.long_images import with_trimming
from mra_mm.engine.read_pixels import take_reading
from mra_mm.errors import UserError
from mra_mm.formats.images import Reading
from mra_mm.longtail.seeding import host_random_state

# They stay in `pipeline` for the stock inferencers, which read it from the config. This class does their work itself.
OWN_STEPS = ("LoadImageFromFile", "LoadImageIfNeeded", "PackInputs")


@DATASETS.register_module()
class InMemory:
    """Wraps any single-label data set whose images fit in memory.

    Its loader needs `collate_fn=dict(type="whole_batch")` and no workers, and the model is a `LongTailClassifier`.

    Args:
        dataset: The data set, without a pipeline.
        pipeline: Transforms that run once and give all images one size. Augmentation goes in `BatchPreprocessor`.
        device: Where the images stay. By default that is the GPU, if they take under half of its free memory.
    """

    def __init__(self, dataset: Any, pipeline: Sequence[dict[str, Any]] = (), device: str | None = None) -> None:
        self.dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
        if getattr(getattr(self.dataset, "pipeline", None), "transforms", None):
            raise UserError("InMemory does not run the inner data set's pipeline. Move it to InMemory's own.")
        built = (TRANSFORMS.build(step) for step in pipeline if step["type"].split(".")[-1] not in OWN_STEPS)
        reading, steps = take_reading(built)
        images, self._labels = _decode(self.dataset, reading, Compose(with_trimming(steps)))
        target = device or (get_device() if _fits_on_gpu(images.nbytes) else "cpu")
        self.images, self.labels = torch.from_numpy(images).to(target), torch.from_numpy(self._labels).to(target)

    @property
    def metainfo(self) -> dict[str, Any]:
        return self.dataset.metainfo

    def instance_labels(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self)), self._labels

    def __len__(self) -> int:
        return len(self._labels)

    def __getitems__(self, indices: Sequence[int]) -> dict[str, Tensor]:
        """Return the images (N, 3, H, W) and their labels (N,)."""
        if torch.utils.data.get_worker_info() is not None:
            raise UserError("InMemory needs no loader workers. Set num_workers=0 and persistent_workers=False.")
        index = torch.from_numpy(np.fromiter(indices, np.int64, len(indices)))
        if self.images.is_cuda:  # a copy from ordinary memory would wait for the GPU
            index = index.pin_memory().to(self.images.device, non_blocking=True)
        return dict(inputs=self.images.index_select(0, index), data_samples=self.labels.index_select(0, index))

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return dict(inputs=self.images[index], data_samples=self.labels[index])


@COLLATE_FUNCTIONS.register_module()
def whole_batch(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """`InMemory` has already made the batch."""
    return batch


def _decode(dataset: Any, reading: Reading, steps: Compose) -> tuple[np.ndarray, np.ndarray]:
    if not len(dataset):
        raise UserError("The data set is empty. Check its ann_file, data_root and indices.")
    before = host_random_state()
    images, labels = None, np.empty(len(dataset), np.int64)
    for index in tqdm(range(len(dataset)), "Loading images", delay=5, leave=False):
        record = dataset.get_data_info(index)
        image = np.atleast_3d(steps({**record, "img": load_image(record, reading)})["img"]).transpose(2, 0, 1)
        if images is None:
            if host_random_state() != before or image.dtype != np.uint8:
                raise UserError(
                    "InMemory runs its pipeline once, so it may only resize and crop, and never at random. "
                    "Augment with data_preprocessor.transforms."
                )
            images = _allocate((len(dataset), *image.shape))
        if image.shape != images.shape[1:]:
            raise UserError(
                f"{record.get('img_path', f'Image {index}')} has the shape {image.shape}, and the first image "
                f'{images.shape[1:]}. Add dict(type="Resize", scale=...) to the pipeline of InMemory.'
            )
        images[index], labels[index] = image, record["gt_label"]
    assert images is not None
    return images, labels


def _allocate(shape: tuple[int, ...]) -> np.ndarray:
    needed, installed = np.prod(shape, dtype=float), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > 0.8 * installed:
        raise UserError(
            f"The images take {needed / 1e9:.1f} GB, and this machine has {installed / 1e9:.1f} GB. "
            "Resize them in the pipeline, or use the data set without InMemory."
        )
    return np.empty(shape, np.uint8)


def _fits_on_gpu(size: int) -> bool:
    return torch.cuda.is_available() and size < torch.cuda.mem_get_info()[0] / 2
