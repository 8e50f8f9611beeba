"""Colour jitter in one pass over the pixels."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

# BGR to luma and two chroma axes (YIQ), in which saturation is a scaling and hue a rotation.
_TO_YIQ = np.array([[0.114, 0.587, 0.299], [-0.322, -0.274, 0.596], [0.312, -0.523, 0.211]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)
_UNCHANGED = np.array([1, 1, 1, 0])


def color_matrix(brightness: float, contrast: float, saturation: float, hue: float, mean_luma: float) -> np.ndarray:
    """Return the (3, 4) affine map of BGR values for three factors and a turn of the hue in degrees."""
    cos, sin = saturation * np.cos(np.radians(hue)), saturation * np.sin(np.radians(hue))
    linear = _FROM_YIQ @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ _TO_YIQ
    return brightness * np.column_stack([contrast * linear, np.full(3, (1 - contrast) * mean_luma)])


@TRANSFORMS.register_module()
class LinearColorJitter(BaseTransform):
    """Change a BGR image's brightness, contrast, saturation and hue at random, with one matrix.

    Args:
        brightness, contrast, saturation: Each factor is uniform in ``[1 - value, 1 + value]``.
        hue: The largest turn of the hue, in degrees.
        prob: The share of images that are changed.
    """

    def __init__(
        self, brightness: float = 0.2, contrast: float = 0.2, saturation: float = 0.2, hue: float = 9, prob: float = 0.5
    ) -> None:
        self.spreads, self.prob = np.array([brightness, contrast, saturation, hue]), prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if np.random.random() < self.prob:
            image = results["img"]
            brightness, contrast, saturation, hue = np.random.uniform(-self.spreads, self.spreads) + _UNCHANGED
            mean_luma = float(_TO_YIQ[0] @ cv2.mean(image)[:3])
            results["img"] = cv2.transform(image, color_matrix(brightness, contrast, saturation, hue, mean_luma))
        return results
