"""Predicting on files and folders of images."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from mra_mm.data.labelled_images import files_under, is_image
from mra_mm.errors import UserError

if TYPE_CHECKING:
    from .predictors import Predictor

RESULTS_FILE, PICTURES_FOLDER = "predictions.json", "pictures"


def find_inputs(inputs: Sequence[Path], out: Path) -> dict[str, Path]:
    """Map each image, once, to its picture's file. The pictures keep the images' names and folders."""
    pictures = os.path.join((out / PICTURES_FOLDER).resolve(), "")
    found: dict[str, str] = {}
    for given in inputs:
        if not given.exists():
            raise UserError(f"There is no image or folder {given}.")
        if os.path.join(given.resolve(), "").startswith(pictures):
            raise UserError(f"The pictures would be written over {given}. Choose another --out.")
        paths = [str(given / name) for name in files_under(given) if is_image(name)] if given.is_dir() else [str(given)]
        if not paths:
            raise UserError(f"{given} holds no image.")
        found |= {os.path.abspath(path): path for path in paths}
    found = {full: path for full, path in found.items() if not os.path.realpath(full).startswith(pictures)}
    if not found:
        raise UserError(f"The only images are those in {pictures}, where the pictures go. Choose another --out.")
    top = os.path.commonpath([os.path.dirname(full) for full in found])
    names = {path: os.path.relpath(full, top) for full, path in found.items()}
    return {path: Path(pictures, name if is_image(name) else f"{name}.jpg") for path, name in names.items()}


def predict_files(predictor: "Predictor", images: dict[str, Path], with_pictures: bool) -> Iterator[dict[str, Any]]:
    """Yield a record for each image. That of an unreadable one has only its `error`."""
    from .pictures import draw

    paths, step = list(images), predictor.batch_size
    with ThreadPoolExecutor(4) as pool, tqdm(desc="Predicting", total=len(paths), delay=1, leave=False) as bar:
        for batch in (paths[start : start + step] for start in range(0, len(paths), step)):
            decoded = list(pool.map(_decode, batch))
            packed = [predictor.pack(image) for image in decoded if isinstance(image, np.ndarray)]
            results = iter(predictor.predict(packed))
            for path, image in zip(batch, decoded, strict=True):
                bar.update()
                if isinstance(image, str):
                    yield dict(image=path, error=image)
                    continue
                records = next(results)
                if with_pictures:
                    images[path].parent.mkdir(parents=True, exist_ok=True)
                    draw(image, records, predictor.group_names).save(images[path], quality=90, compress_level=1)
                yield {"image": path, "width": image.shape[1], "height": image.shape[0], predictor.key: records}


def write_results(records: list[dict[str, Any]], out: Path) -> Path:
    """One image a line."""
    (out / RESULTS_FILE).write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")
    return out / RESULTS_FILE


def _decode(path: str) -> np.ndarray | str:
    from mra_mm.data.decoding import read_image

    try:
        return read_image(path)
    except UserError as error:
        return str(error)
