"""Reading the image of a data set's record."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmpretrain.registry import TRANSFORMS

from mra_mm.formats.images import AS_THE_STACK, Reading, read_image


def load_image(record: dict[str, Any], reading: Reading = AS_THE_STACK) -> np.ndarray:
    """Return the BGR image (H, W, 3) that a record holds or names, decoded as the stack's loader does."""
    return record["img"] if "img" in record else read_image(record["img_path"], reading)


@TRANSFORMS.register_module()
class LoadImageIfNeeded(BaseTransform):
    """Starts a pipeline that serves both files and data sets that hold their images, such as CIFAR."""

    reading = AS_THE_STACK

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = load_image(results, self.reading)
        return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}
