"""Decoding an image file as the stack's loader does."""

import cv2
import numpy as np

from mra_mm.data.limits import check_file_size, check_image_size
from mra_mm.errors import UserError


def read_image(path: str) -> np.ndarray:
    """Return the BGR image (H, W, 3), turned as its EXIF tag says."""
    check_image_size(path)
    try:
        check_file_size(path)
        encoded = np.fromfile(path, np.uint8)
        image = cv2.imdecode(encoded, cv2.IMREAD_COLOR) if encoded.size else None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except cv2.error:  # a header that claims more pixels than OpenCV's limit
        image = None
    if image is None:
        raise UserError(f"{path} is not a readable image. Replace it or take it out.")
    return image
