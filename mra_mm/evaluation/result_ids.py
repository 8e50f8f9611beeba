"""Which image and class a result means. Ultralytics names images by file, and numbers classes by their position."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import takewhile
from operator import eq

import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.ids import Id
from mra_mm.formats.names import composed, whole_number

Notes = list[str]
CATEGORY_IDS = ("file", "from-0", "from-1")


def image_lookup(annotations: Annotations) -> Callable[[str], int]:
    """Return a function from a path, a file name or a stem to the one image that it fits best, or -1."""
    by_stem: dict[str | int, list[tuple[list[str], int]]] = defaultdict(list)
    for image, name in enumerate(annotations.files):
        parts = composed(name).split("/")
        by_stem[_stem_key(os.path.splitext(parts[-1])[0])].append((parts[::-1], image))

    def look_up(name: str) -> int:
        parts = composed(name).replace("\\", "/").split("/")[::-1]
        stem = os.path.splitext(parts[0])[0]
        fits = {
            image: (_shared_start(own, parts), os.path.splitext(own[0])[0] in (stem, parts[0]))
            for own, image in by_stem.get(_stem_key(parts[0])) or by_stem.get(_stem_key(stem)) or []
        }
        closest = max(fits.values(), default=None)
        best = [image for image, fit in fits.items() if fit == closest]
        return best[0] if len(best) == 1 else -1

    return look_up


def result_images(
    annotations: Annotations, first_rows: Mapping[tuple[Id | None, str | None], int], path: str, notes: Notes
) -> tuple[np.ndarray, bool]:
    """Return the image of each `image_id` and `file_name`, and whether the names were what told.

    A file name is surer than an id: the stem 0003 is also some other image's id. Only JSON files have ids of their own.
    """
    ids, names = [key[0] for key in first_rows], [key[1] for key in first_rows]
    by_id = annotations.image_keys.find(ids) if annotations.root is None else np.full(len(ids), -1)
    if not any(names) and (by_id >= 0).all():
        return by_id, False
    look_up = image_lookup(annotations)
    by_name = np.array([look_up(name or str(id_)) for id_, name in first_rows], np.int64)
    if (by_name >= 0).all():
        if annotations.root is None and (by_name != by_id).any():
            notes.append(f"The images of {path} were matched by their file names, not by their ids.")
        return by_name, annotations.root is not None or bool((by_name != by_id).any())
    if (by_id >= 0).all():
        return by_id, False
    missing = int(max(by_id, by_name, key=lambda found: (found >= 0).sum()).argmin())
    which = f"file_name {names[missing]!r}" if names[missing] else f"image_id {ids[missing]}"
    raise _unknown(path, list(first_rows.values())[missing], which, annotations)


def category_labels(
    annotations: Annotations, first_rows: Mapping[Id, int], chosen: str | None, by_name: bool, path: str, notes: Notes
) -> np.ndarray:
    """Return the label of each `category_id`. Results that name their images may also number the classes themselves."""
    ids, real = list(first_rows), np.flatnonzero(~annotations.placeholders)
    ways = dict(file=annotations.category_keys.find(ids))
    for start in (0, 1):
        places = [-1 if (number := whole_number(str(id_))) is None else number - start for id_ in ids]
        ways[f"from-{start}"] = np.array([real[place] if 0 <= place < len(real) else -1 for place in places], np.int64)
    possible = {way: labels for way, labels in ways.items() if (labels >= 0).all()} if by_name and not chosen else {}
    # Ids from 1 without a gap are what Ultralytics writes too. It counted from 0 until 2024.
    if "file" in possible and np.array_equal(possible["file"], ways["from-1"]):
        possible = {}
    if len({labels.tobytes() for labels in possible.values()}) > 1:
        raise UserError(
            f"The category ids of {path} could be read in several ways: {', '.join(possible)}. Say which with "
            "--category-ids. Ultralytics counts the classes from 1, and its older releases from 0."
        )
    way = chosen or next(iter(possible), "file")
    if way != "file" and not chosen:
        notes.append(f"The category ids of {path} were read as the classes' positions, {way.replace('-', ' ')}.")
    if (ways[way] < 0).any():
        missing = int(ways[way].argmin())
        raise _unknown(path, first_rows[ids[missing]], f"category_id {ids[missing]}", annotations)
    return ways[way]


def _shared_start(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def _stem_key(stem: str) -> str | int:
    """Ultralytics writes the stem 0003 as the number 3."""
    return int(stem) if stem.isascii() and stem.isdigit() and len(stem) < 100 else stem


def _unknown(path: str, row: int, which: str, annotations: Annotations) -> UserError:
    return UserError(
        f"{path}: results[{row}] has {which}, which is not in {annotations.path}. Use that file's ids or file names, "
        "or the annotation file that the results were made for."
    )
