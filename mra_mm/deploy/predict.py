"""`mra_mm.predict`: files and folders of images, to a JSON file and pictures."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.engine.predictor import Record
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.image_files import HEIC_SUFFIXES, IMAGE_SUFFIXES
from mra_mm.outputs import check_outputs
from mra_mm.publishing import publish_text

from .inputs import files_of
from .model import check_wanted, load
from .own_output import RESULTS_FILE, OwnOutput
from .pictures import draw

PICTURES_FOLDER = "pictures"
QUICK_TO_WRITE = tuple(each for each in IMAGE_SUFFIXES if each not in (".avif", *HEIC_SUFFIXES))


@as_user_errors()
def predict(
    run: PathLike,
    images: PathLike | Sequence[PathLike],
    out: PathLike = "predictions",
    *,
    config: PathLike | None = None,
    best: bool = False,
    force: bool = False,
    pictures: bool = True,
    top: int = 5,
    min_score: float | None = None,
    calibrated: bool = False,
    echo: Echo = silent,
) -> list[Record]:
    """Write `out/predictions.json` and a picture of each image, and return the records.

    `images` are files or folders. `force` also replaces files that an earlier `predict` did not write. The other
    arguments are those of `load` and `Model.predict`. Without `min_score`, the pictures follow the run's thresholds.
    """
    check_wanted(top, min_score)
    folder = Path(out)
    targets = find_inputs([Path(images)] if isinstance(images, str | os.PathLike) else list(map(Path, images)), folder)
    own = OwnOutput(folder)
    check_outputs([folder / RESULTS_FILE, *(targets.values() if pictures else ())], targets, force, own.holds)
    model, records = load(run, config=config, best=best), []
    wanted, shown = (model.wanted(top, min_score, each) for each in (calibrated, bool(model.operating_point)))
    with own.noting():
        for record, pixels, found in model.results(list(targets), wanted):
            records.append(record)
            if pictures and pixels is not None:
                found = [
                    each
                    for each in found
                    if min_score is not None or not shown.thresholds or shown.keeps(each["label"], each["score"])
                ]
                own.save(draw(pixels, found, model.group_names), targets[record["image"]])
    publish_text(folder / RESULTS_FILE, "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")  # one image a line
    drawn = f", and pictures in {folder / PICTURES_FOLDER}" if pictures else ""
    echo(f"Wrote {folder / RESULTS_FILE} for {sum('error' not in each for each in records):,} images{drawn}.")
    return records


def find_inputs(inputs: Sequence[Path], out: Path) -> dict[str, Path]:
    """Map each image, once, to its picture's file. The pictures keep the images' names and folders."""
    pictures = os.path.join((out / PICTURES_FOLDER).resolve(), "")
    found: dict[str, str] = {}
    for given in inputs:
        if os.path.join(given.resolve(), "").startswith(pictures):
            raise UserError(f"The pictures would be written over {given}. Choose another --out.")
        found |= {os.path.abspath(path): path for path in files_of(given)}
    found = {full: path for full, path in found.items() if not os.path.realpath(full).startswith(pictures)}
    if not found:
        raise UserError(f"The only images are those in {pictures}, where the pictures go. Choose another --out.")
    top = os.path.commonpath([os.path.dirname(full) for full in found])
    names = {path: os.path.relpath(full, top) for full, path in found.items()}
    return {
        path: Path(pictures, name if name.lower().endswith(QUICK_TO_WRITE) else f"{name}.jpg")
        for path, name in names.items()
    }
