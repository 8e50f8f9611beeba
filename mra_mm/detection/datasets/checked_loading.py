"""Image loading that names a corrupt file and keeps the pixels in line with their annotations."""

import copy
from typing import Any

from mmcv.transforms import LoadImageFromFile

from mra_mm.data.limits import check_image_size
from mra_mm.errors import UserError


class CheckedLoading:
    """Wraps a pipeline's ``LoadImageFromFile``.

    The data set applies it, so that configs keep the stock name, which mmdet's inferencers look for.
    """

    def __init__(self, load: LoadImageFromFile, ann_file: str) -> None:
        self.load, self.ann_file = load, ann_file
        self.load_as_stored = copy.copy(load)
        if load.color_type in ("color", "grayscale"):
            self.load_as_stored.color_type += "_ignore_orientation"

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        path, stated = results["img_path"], (results["height"], results["width"])
        record = f"image id {results['img_id']} of {self.ann_file}"
        check_image_size(path)
        try:
            loaded = self.load(results)
            # The loader applies the EXIF rotation. A stated size the other way round means that the annotation tool
            # did not.
            if loaded is not None and loaded["ori_shape"] != stated:
                loaded = self.load_as_stored(results)
        except Exception as error:  # each back end and decoder raises its own kind
            reason = error.strerror if isinstance(error, OSError) else "it is corrupt or not an image"
            raise UserError(
                f"Cannot read {path} ({record}): {reason}. Replace the file or remove its record."
            ) from error
        if loaded is not None and loaded["ori_shape"] != stated:
            height, width = loaded["ori_shape"]
            raise UserError(
                f"{path} is {width} x {height} pixels, but {record} says {stated[1]} x {stated[0]}, so its boxes and "
                "masks would not line up. Use the image that was annotated, or correct the record."
            )
        return loaded

    def __repr__(self) -> str:
        return f"CheckedLoading({self.load!r})"
