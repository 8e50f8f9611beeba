"""Readers of class folders, `path label` lists and CSV files."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from mra_mm.data.limits import check_classes, check_file_size
from mra_mm.data.names import loose_name
from mra_mm.errors import UserError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".gif")
_SUFFIX = "(?:" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")"
IMAGE_NAME = re.compile(rf"{_SUFFIX}\b", re.IGNORECASE)
LABEL_COLUMNS = ("label", "labels", "class", "class_name", "classname", "category", "species", "target", "class_id")
_DELIMITERS = "\t;,|"
_PATH_THEN_LABEL = re.compile(rf"""(["']?)(?P<path>.*{_SUFFIX})\1\s+(["']?)(?P<label>.+)\3""", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"0*([0-9]{1,18})(?:[.,]0+)?")
_SEVERAL_NUMBERS = re.compile(r"[-+.0-9]+[\s,;][-+.0-9\s,;]+")


def class_folders(root: str | Path) -> dict[str, Path]:
    """Map each class name to its folder, in label order: by name, with numbers by value (1, 2, 10)."""
    if not Path(root).is_dir():
        raise UserError(f"There is no folder {Path(root).resolve()}. It should hold one folder of images a class.")
    # macOS stores accents apart from their letters, so one class could get two names.
    found = {unicodedata.normalize("NFC", p.name): p for p in Path(root).iterdir() if p.is_dir() and visible(p.name)}
    return {name: found[name] for name in sorted(found, key=_natural_key)}


def read_labelled(source: str | Path) -> list[tuple[str, str]]:
    """Return each image's path and class name, from class folders, a list or a CSV file.

    A path is relative to the folder, or as the file spells it. Numbers serve as names.
    """
    if not Path(source).is_file():
        return _folder_records(source)
    rows = list(_list_rows(source))
    _require_one_spelling(rows, source)
    numbers = {name: _WHOLE_NUMBER.fullmatch(name) for name in {name for _, _, name in rows}}
    # A spreadsheet turns 07 into 7, or 7 into 7.0.
    plain = {name: match[1] for name, match in numbers.items() if match} if all(numbers.values()) else {}
    return [(path, plain.get(name, name)) for _, path, name in rows]


def class_names(records: Iterable[tuple[str, str]]) -> list[str]:
    """The classes of `read_labelled`'s records, in label order."""
    return sorted({name for _, name in records}, key=_natural_key)


def to_labels(records: Sequence[tuple[str, str]], classes: Sequence[str], source: str | Path) -> list[int]:
    check_classes(len(classes), source)
    label_of = {name: label for label, name in enumerate(classes)}
    for path, name in records:
        if name not in label_of:
            raise UserError(
                f"{source}: {name} is not one of the {len(classes)} training classes, but {path} has it. "
                "Rename the class or take it out."
            )
    return [label_of[name] for _, name in records]


def read_class_folders(root: str | Path, classes: Sequence[str]) -> list[tuple[str, int]]:
    """Return the path and label of each image under `root/<class>/`. A class may be absent."""
    records = _folder_records(root)
    labels = to_labels(records, classes, root)
    return [(os.path.join(root, path), label) for (path, _), label in zip(records, labels, strict=True)]


def read_image_list(file: str | Path, num_classes: int) -> list[tuple[str, int]]:
    """Return the path and label on each line of a file whose labels are 0 to `num_classes - 1`."""
    records = []
    for number, path, name in _list_rows(file):
        if (match := _WHOLE_NUMBER.fullmatch(name)) is None:
            raise UserError(f"{file}, line {number}: the label {name[:200]!r} should be a whole number.")
        if int(match[1]) >= num_classes:
            raise UserError(
                f"{file}, line {number}: the label is {name}, but {num_classes} classes take 0 to "
                f"{num_classes - 1}. Correct the label or num_classes."
            )
        records.append((path, int(match[1])))
    return records


def require_images(paths: Sequence[str], listed_in: str) -> list[str]:
    """Return the paths as the disk spells their accents, or stop if a file is missing.

    Each folder is listed once, which is quicker than a `stat` for each image.
    """

    @cache
    def listing(folder: str) -> set[str]:
        return set(os.listdir(folder)) if os.path.isdir(folder) else set()

    def find(path: str) -> str:
        if os.path.basename(path) in listing(os.path.dirname(path)):
            return path
        return next(filter(os.path.isfile, (path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")))), "")

    found = list(map(find, paths))
    if missing := [path for path, on_disk in zip(paths, found, strict=True) if not on_disk]:
        raise UserError(
            f"{listed_in}: {len(missing)} of {len(paths)} images are missing. The first was expected at "
            f"{os.path.abspath(missing[0])}. Put the images there, or correct data_root or data_prefix."
        )
    return found


def files_under(folder: str | Path) -> Iterator[str]:
    """Yield the files at any depth, relative to the folder and in a fixed order. Hidden ones are left out."""
    seen = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back to a folder above
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(filter(visible, children))
        prefix = os.path.join(os.path.relpath(parent, folder), "").removeprefix(f".{os.sep}")
        yield from (prefix + name for name in sorted(filter(visible, names)))


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def _require_one_spelling(rows: list[tuple[int, str, str]], file: str | Path) -> None:
    """A stray "Cat" among the cats would become a rare class. Single letters pass: a and A may be two classes."""
    first: dict[str, tuple[int, str]] = {}
    for name, number in {name: number for number, _, name in reversed(rows)}.items():
        other_number, other = first.setdefault(loose_name(name), (number, name))
        if other != name and len(name) > 1:
            raise UserError(
                f"{file}: line {number} has the class {name!r}, and line {other_number} has {other!r}. "
                "Spell them alike, or give them clearly different names if they are two classes."
            )


def _folder_records(root: str | Path) -> list[tuple[str, str]]:
    records = [
        (f"{folder.name}/{path}", name)
        for name, folder in class_folders(root).items()
        for path in filter(is_image, files_under(folder))
    ]
    if not records:
        raise UserError(f"{root} has no images in class folders. Lay them out as {Path(root, 'CLASS', 'image.jpg')}.")
    return records


def _list_rows(file: str | Path) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, path and label. Blank lines, and a title or header that names no image, are skipped."""
    try:
        check_file_size(file)
        lines = Path(file).read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read the image list {file} as UTF-8 text: {error}") from error
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(_DELIMITERS + ' \xa0"')]
    start = next((index for index, (_, line) in enumerate(filled) if IMAGE_NAME.search(line)), None)
    if start is None:
        raise UserError(f"{file} lists no image. Each line should read like: train/cat/1.jpg 0")
    try:
        columns = _columns(filled[start - 1][1] if start else "", filled[start][1], file)
        for number, line in filled[start:]:
            path, label = _pick(line, *columns) if columns else _split_at_space(line)
            if not is_image(path) or not label or _SEVERAL_NUMBERS.fullmatch(label.removesuffix(",0")):
                raise UserError(f"{file}, line {number}: {line[:200]!r} should be an image's path and one class.")
            yield number, path.replace("\\", "/"), unicodedata.normalize("NFC", label)
    except csv.Error as error:
        raise UserError(f"{file} is not a readable table ({error}). Save it again as CSV.") from None


def _columns(header: str, first: str, file: str | Path) -> tuple[str, int, int] | None:
    """Return a table's delimiter and its columns of paths and labels, or None for a list with spaces."""
    for delimiter in _DELIMITERS:
        cells, titles = _cells(first, delimiter), _cells(header.lower(), delimiter)
        paths = [index for index, cell in enumerate(cells) if is_image(cell)]
        if not paths or len(cells) < 2:
            continue
        titles = [re.sub(r"\W", "_", title) for title in titles]
        others = [index for index, cell in enumerate(cells) if cell and index != paths[0]]
        labels = [titles.index(name) for name in LABEL_COLUMNS if name in titles][:1] or others or [len(cells)]
        if len(labels) > 1 or len(paths) > 1:
            raise UserError(
                f"{file} has several columns that could hold the {'class' if len(labels) > 1 else 'path'}. "
                "Keep one column of image paths, and head the column of classes with: label"
            )
        return delimiter, paths[0], labels[0]
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _pick(line: str, delimiter: str, path: int, label: int) -> tuple[str, str]:
    cells = _cells(line, delimiter)
    return (cells[path], cells[label]) if len(cells) > max(path, label) else ("", "")


def _split_at_space(line: str) -> tuple[str, str]:
    match = _PATH_THEN_LABEL.fullmatch(line.strip())
    return (match["path"], match["label"]) if match else ("", "")


def _natural_key(name: str) -> tuple[list[str | int], str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name
