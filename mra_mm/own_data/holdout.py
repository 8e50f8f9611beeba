"""Making a validation set out of a training set."""

import json
from pathlib import Path

import msgspec
import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.coco import group_by
from mra_mm.formats.json_files import decode_json
from mra_mm.formats.split import Split
from mra_mm.longtail.counts import class_pairs
from mra_mm.publishing import publish_text, publishing


def choose_validation(split: Split, fraction: float, seed: int) -> np.ndarray:
    """Return which images (I,) to hold out: about `fraction` of each class, and never all of one.

    An image may show several classes, so the rarest class chooses first, while it still has a choice.
    """
    first_row: dict[str, int] = {}  # a file that is listed twice goes to one side
    same = np.array([first_row.setdefault(name, row) for row, name in enumerate(split.files)])
    size = len(split.names) + 1  # images without annotations are one more class
    images, labels = split.owners, split.labels
    empty = np.setdiff1d(same, same[images])
    images, labels = class_pairs(np.r_[same[images], empty], np.r_[labels, np.full(len(empty), size - 1)], size)
    order, class_bounds = group_by(labels, size)
    image_bounds, counts = group_by(images, len(same))[1], np.diff(class_bounds)
    most = np.minimum(counts - 1, np.ceil(1.5 * fraction * counts))
    wanted = np.minimum(most, np.round(fraction * counts))

    random, taken, chosen = np.random.default_rng(seed), np.zeros(size, int), np.zeros(len(same), bool)
    for label in np.argsort(counts, kind="stable"):
        for image in random.permutation(images[order[class_bounds[label] : class_bounds[label + 1]]]):
            if taken[label] >= wanted[label]:
                break
            own = labels[image_bounds[image] : image_bounds[image + 1]]
            if not chosen[image] and (taken[own] < most[own]).all():
                chosen[image] = True
                taken[own] += 1
    if not taken[:-1].any():
        raise UserError(f"No class of {split.source} has enough images to spare one for validation. Give --val.")
    return chosen[same]


def write_held_out(split: Split, chosen: np.ndarray, file: Path) -> None:
    """List the held-out images of a classification set, for `LabelledImages`."""
    publish_text(file, json.dumps([split.files[image] for image in np.flatnonzero(chosen)], indent=0))


class _Owned(msgspec.Struct):
    image_id: int


def write_parts(split: Split, chosen: np.ndarray, train_file: Path, val_file: Path) -> None:
    """Write an annotation file's two parts. Every record is copied as it stands."""
    assert split.annotations is not None
    content = decode_json(split.source.read_bytes(), dict[str, msgspec.Raw], split.source, "")
    images, rows = (msgspec.json.decode(content[key], type=list[msgspec.Raw]) for key in ("images", "annotations"))
    owners = msgspec.json.decode(content["annotations"], type=list[_Owned], strict=False)
    row_chosen = chosen[[split.annotations.image_of_id[owner.image_id] for owner in owners]]
    for file, side in ((train_file, False), (val_file, True)):
        part = dict(
            images=[images[index] for index in np.flatnonzero(chosen == side)],
            annotations=[rows[index] for index in np.flatnonzero(row_chosen == side)],
        )
        with publishing(file) as partial:
            partial.write_bytes(msgspec.json.encode(content | part))
