"""Readers of class folders, `path label` lists and CSV files."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.formats.image_files import IMAGE_SUFFIXES, files_under, is_image, visible
from mra_mm.formats.names import loose_name
from mra_mm.limits import check_classes, check_file_size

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
