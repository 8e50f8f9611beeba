"""Reading the image of a data set's record."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpretrain.registry import TRANSFORMS

from mra_mm.errors import UserError


def load_image(record: dict[str, Any]) -> np.ndarray:
    """Return the BGR image (H, W, 3) that a record holds or names, decoded as the stack's loader does."""
    if "img" in record:
        return record["img"]
    try:
        encoded = np.fromfile(record["img_path"], np.uint8)
    except OSError as error:
        raise UserError(f"Cannot read {record['img_path']}: {error.strerror}.") from error
    image = cv2.imdecode(encoded, cv2.IMREAD_COLOR) if encoded.size else None
    if image is None:
        raise UserError(f"{record['img_path']} is not a readable image. Replace it or take it out.")
    return image


@TRANSFORMS.register_module()
class LoadImageIfNeeded(BaseTransform):
    """Starts a pipeline that serves both files and data sets that hold their images, such as CIFAR."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = load_image(results)
        return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}
