"""Readers of class folders and of `path label` lists."""

import os
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mra_mm.errors import UserError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".gif")
_IMAGE_NAME = re.compile("(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + r")\b", re.IGNORECASE)
_SEPARATORS = " \t\xa0,;|"
_RECORD = re.compile(rf"""(["']?)(?P<path>.*?[^{_SEPARATORS}])\1[{_SEPARATORS}]+(["']?)(?P<label>\d+)(?:\.0+)?\3""")


def class_folders(root: str | Path) -> dict[str, Path]:
    """Map each class name to its folder, in label order: by name, with numbers by value (1, 2, 10)."""
    if not Path(root).is_dir():
        raise UserError(f"There is no folder {Path(root).resolve()}. It should hold one folder of images a class.")
    # macOS stores accents apart from their letters, so one class could get two names.
    found = {unicodedata.normalize("NFC", p.name): p for p in Path(root).iterdir() if p.is_dir() and _visible(p.name)}
    return {name: found[name] for name in sorted(found, key=_natural_key)}


def read_class_folders(root: str | Path, classes: Sequence[str]) -> list[tuple[str, int]]:
    """Return the path and label of each image under `root/<class>/`. A class may be absent."""
    label_of = {name: label for label, name in enumerate(classes)}
    records = []
    for name, folder in class_folders(root).items():
        if (paths := _images_under(folder)) and name not in label_of:
            raise UserError(f"{folder} is not one of the {len(classes)} training classes. Rename it or move it away.")
        records += [(path, label_of[name]) for path in paths]
    if not records:
        raise UserError(f"{root} has no images in class folders. Lay them out as {Path(root, 'CLASS', 'image.jpg')}.")
    return records


def read_image_list(file: str | Path, num_classes: int) -> list[tuple[str, int]]:
    """Return the path and label on each line. Blank lines, and a title or header that names no image, are skipped."""
    try:
        lines = Path(file).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read the image list {file} as UTF-8 text: {error}") from error
    records: list[tuple[str, int]] = []
    for number, raw in enumerate(lines, 1):
        line = raw.strip(_SEPARATORS)
        if not line.strip(_SEPARATORS + '"') or not (records or _IMAGE_NAME.search(line)):
            continue
        match = _RECORD.fullmatch(line)
        if match is None or not match["path"].lower().endswith(IMAGE_SUFFIXES):
            raise UserError(f"{file}, line {number}: {raw[:200]!r} should be an image's path and then a whole number.")
        if int(match["label"]) >= num_classes:
            raise UserError(
                f"{file}, line {number}: the label is {match['label']}, but {num_classes} classes take 0 to "
                f"{num_classes - 1}. Correct the label or num_classes."
            )
        records.append((match["path"].replace("\\", "/"), int(match["label"])))
    if not records:
        raise UserError(f"{file} lists no image. Each line should read like: train/cat/1.jpg 0")
    return records


def require_images(paths: Sequence[str], listed_in: str) -> None:
    """Stop if a file is missing. Each folder is listed once, which is quicker than a `stat` for each image."""

    @cache
    def listing(folder: str) -> set[str]:
        return set(os.listdir(folder)) if os.path.isdir(folder) else set()

    unlisted = (path for path in paths if os.path.basename(path) not in listing(os.path.dirname(path)))
    if missing := [path for path in unlisted if not os.path.isfile(path)]:
        raise UserError(
            f"{listed_in}: {len(missing)} of {len(paths)} images are missing. The first was expected at "
            f"{os.path.abspath(missing[0])}. Put the images there, or correct data_root or data_prefix."
        )


def _images_under(folder: Path) -> list[str]:
    paths = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = sorted(filter(_visible, children))
        images = (name for name in sorted(names) if _visible(name) and name.lower().endswith(IMAGE_SUFFIXES))
        paths += [os.path.join(parent, name) for name in images]
    return paths


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def _natural_key(name: str) -> tuple[list[str | int], str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name
