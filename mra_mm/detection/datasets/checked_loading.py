"""Image loading that names a corrupt file and keeps the pixels in line with their annotations."""

import copy
from typing import Any

import numpy as np
from mmcv.transforms import LoadImageFromFile

from mra_mm.errors import UserError
from mra_mm.formats.images import ImageFile, Reading, UnreadableImage


class CheckedLoading:
    """Takes the place of a pipeline's ``LoadImageFromFile``, which still runs if it asks for another kind of decoding.

    The data set applies it, so that configs keep the stock name, which mmdet's inferencers look for.
    """

    def __init__(self, load: LoadImageFromFile, ann_file: str, reading: Reading) -> None:
        self.load, self.ann_file, self.reading = load, ann_file, reading
        self._as_usual = (load.color_type, load.imdecode_backend, load.ignore_empty) == ("color", "cv2", False)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any] | None:
        path, stated = results["img_path"], (results["height"], results["width"])
        record = f"image id {results['img_id']} of {self.ann_file}"
        try:
            file = ImageFile(path)
            image = self._decode(file, turn=True)
            # A stated size the other way round means that the annotation tool did not apply the EXIF rotation.
            if image is not None and image.shape[:2] != stated:
                image = self._decode(file, turn=False)
        except UnreadableImage as error:
            cure = "Replace the file or remove its record."
            raise UserError(f"Cannot read {path} ({record}): {error.reason}. {cure}") from error
        if image is None:
            return None
        if image.shape[:2] != stated:
            height, width = image.shape[:2]
            raise UserError(
                f"{path} is {width} x {height} pixels, but {record} says {stated[1]} x {stated[0]}, so its boxes and "
                "masks would not line up. Use the image that was annotated, or correct the record."
            )
        results.update(img=image.astype(np.float32) if self.load.to_float32 else image)
        results.update(img_shape=stated, ori_shape=stated)
        return results

    def _decode(self, file: ImageFile, turn: bool) -> np.ndarray | None:
        if self._as_usual:
            return file.decode(turn, self.reading)
        load = copy.copy(self.load)
        if not turn and load.color_type in ("color", "grayscale"):
            load.color_type += "_ignore_orientation"
        try:
            loaded = load(dict(img_path=file.path))
        except Exception as error:  # each back end raises its own kind
            raise UnreadableImage.of(file.path) from error
        return loaded and loaded["img"]

    def __repr__(self) -> str:
        return f"CheckedLoading({self.load!r})"
