"""A list or table that has a row for each image or object, as people save it: any separator, titles and empty rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mra_mm.errors import UserError

from .image_files import HEIC_SUFFIXES, IMAGE_SUFFIXES, ImageFinder
from .image_folder import find_images
from .roles import role
from .text_files import read_text

TABLE_SUFFIXES = (".txt", ".csv", ".tsv")
# In the order of preference, as `heading` spells them.
PATH_HEADINGS = (
    *("path", "image_path", "img_path", "file_path", "filepath", "filepaths", "filename", "file_name", "fname", "file"),
    *("image", "image_name", "image_file", "image_id", "imageid", "img", "img_name", "img_id", "photo", "id", "name"),
)
LABEL_HEADINGS = ("label", "labels", "class", "class_name", "classname", "category", "species", "target", "class_id")
PART_HEADINGS = ("split", "set", "subset", "partition", "usage", "phase", "stage")

_SUFFIX = "(?:" + "|".join(map(re.escape, (*IMAGE_SUFFIXES, *HEIC_SUFFIXES))) + ")"
IMAGE_NAME = re.compile(rf"{_SUFFIX}\b", re.IGNORECASE)
_IMAGE_CELL = re.compile(rf"{_SUFFIX}$", re.IGNORECASE)
_OTHER_FILE = re.compile(r"[^#].*\.(?!csv|tsv|txt|xls|ods)[a-z]\w{1,4}", re.IGNORECASE)
_PATH_THEN_LABEL = re.compile(rf"""(["']?)(?P<path>.*{_SUFFIX})\1(?:\s+(["']?)(?P<label>.+)\3)?""", re.IGNORECASE)
_DELIMITERS = "\t;,|"
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_SAMPLE = 200

Row = tuple[int, list[str]]  # its line's number, and its cells


@dataclass(frozen=True)
class Table:
    """Attributes:
    headings: One for each column, as written. They are empty in a table without a header.
    lines, rows: Each row's line in the file, and its cells, which are as many as the headings.
    path_column: The column that names the images.
    """

    file: Path
    headings: list[str]
    lines: list[int]
    rows: list[list[str]]
    path_column: int

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def paths(self) -> list[str]:
        return [row[self.path_column].replace("\\", "/") for row in self.rows]

    def column(self, names: Iterable[str]) -> int | None:
        """Return the column of the first of these headings that the table has."""
        return _column(self.headings, names)

    def chosen_column(self, name: str, option: str) -> int:
        """Return the column that the user names with `option`."""
        if (column := self.headings.index(name) if name in self.headings else self.column([heading(name)])) is None:
            have = (
                f"Its headings are {self.named(range(len(self.headings)))}."
                if any(self.headings)
                else "It has no header."
            )
            raise UserError(f"{option} names {name!r}, which is no column of {self.file}. {have}")
        return column

    def named(self, columns: Iterable[int]) -> str:
        return ", ".join(repr(self.headings[each]) if self.headings[each] else f"column {each + 1}" for each in columns)

    def at(self, row: int) -> str:
        return f"{self.file}, line {self.lines[row]}"

    def parts(self, label_column: str | None = None) -> tuple[int, list[str]] | None:
        """Return the column that says which part each row belongs to, if there is one, and each row's role."""
        labels = self.chosen_column(label_column, "--label-column") if label_column else self.column(LABEL_HEADINGS)
        others = [each for each in range(len(self.headings)) if each not in (self.path_column, labels)]
        found = [(each, roles) for each in others if (roles := self._roles(each))] if len(self.headings) > 2 else []
        if len(found) > 1 and any(roles != found[0][1] for _, roles in found):
            raise UserError(f"{self.file} has two columns that split it: {self.named(dict(found))}. Remove one.")
        return found[0] if found else None

    def _roles(self, column: int) -> list[str] | None:
        values, title = self.values(column), heading(self.headings[column])
        if len(distinct := dict.fromkeys(values)) > 8:
            return None
        if (own := role(title)) and title.startswith("is_") and all(value.lower() in _TRUTH for value in distinct):
            other = "test" if own == "train" else "train"
            return [own if _TRUTH[value.lower()] else other for value in values]
        roles = {value: role(value) if "/" not in value else None for value in distinct}
        known = set(filter(None, roles.values()))
        if all(roles.values()):
            return [roles[value] or "" for value in values]
        if len(known) > 1 or (known and title in PART_HEADINGS):
            row = values.index(next(value for value in distinct if not roles[value]))
            raise UserError(
                f"{self.at(row)}: {self.named([column])} splits the rows, but {values[row]!r} is none of train, val "
                "and test. Correct it, or remove the column."
            )
        return None


def heading(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


def read_table(file: str | Path) -> Table:
    file, text = Path(file), read_text(file)
    sample = [line for line in text[-(2**16) :].split("\n") if line.strip(_DELIMITERS + ' \xa0"')][-_SAMPLE:]
    named = [line for line in sample if IMAGE_NAME.search(line)]
    by_suffix = bool(named) and (named[-1] is sample[-1] or 2 * len(named) >= len(sample))
    try:
        delimiter = _delimiter(named if by_suffix else sample, by_suffix)
        rows = list(_delimited_rows(text, delimiter, file) if delimiter else _spaced_rows(text))
    except csv.Error as error:
        raise UserError(f"{file} is not a readable table ({error}). Save it again as CSV.") from None
    start, headings, path_column = _by_suffix(rows, file) if by_suffix else _by_ids(rows, file)
    if not (body := rows[start:]):
        raise _no_image(file)
    width = max(len(headings), path_column + 1, 2, 0 if headings else _usual_width(body))
    suffixed = any(_IMAGE_CELL.search("".join(cells[path_column:][:1])) for _, cells in body[-_SAMPLE:])
    for line, cells in body:
        path = cells[path_column] if len(cells) > path_column else ""
        if len(cells) > width:
            raise UserError(
                f"{file}, line {line}: the row has {len(cells)} cells, and the table {width} columns. An image has "
                "one class, and a name that holds the separator needs quotes."
            )
        if not path or (suffixed and not _names_file(path)):
            raise UserError(f"{file}, line {line}: {' '.join(cells)[:200]!r} should be an image's path and one class.")
        cells += [""] * (width - len(cells))
    headings += [""] * (width - len(headings))
    return Table(file, headings, [line for line, _ in body], [cells for _, cells in body], path_column)


def _delimiter(lines: list[str], by_suffix: bool) -> str | None:
    """Return the separator that splits most lines well, or None for a list with spaces."""

    def fitting(delimiter: str) -> int:
        split = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
        return sum(
            len(cells) > 1 and (not by_suffix or any(_IMAGE_CELL.search(c.strip()) for c in cells)) for cells in split
        )

    counts = {delimiter: fitting(delimiter) for delimiter in _DELIMITERS}
    best = max(counts, key=counts.__getitem__)
    return best if lines and 2 * counts[best] >= len(lines) else None


def _delimited_rows(text: str, delimiter: str, file: Path) -> Iterator[Row]:
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 0
    for raw in reader:
        first, line = line + 1, reader.line_num
        cells = [cell.strip() for cell in raw]
        if line > first and any(cell.count("\n") and cell.count(delimiter) >= cell.count("\n") for cell in cells):
            raise UserError(f"{file}, line {first}: a quotation mark opens here and swallows the next rows. Close it.")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield first, cells


def _spaced_rows(text: str) -> list[Row]:
    rows = []
    for line, raw in enumerate(text.split("\n"), 1):
        if stripped := raw.strip().strip(_DELIMITERS):
            match = _PATH_THEN_LABEL.fullmatch(stripped) if len(stripped) < 2048 else None
            rows.append((line, list(filter(None, match.group("path", "label"))) if match else stripped.split(None, 1)))
    # A last word that is always train, val or test is a column of its own.
    labelled = [cells for _, cells in rows if len(cells) == 2 and _IMAGE_CELL.search(cells[0])]
    endings = {role(label.rpartition(" ")[2]) if " " in label else None for label in {cells[1] for cells in labelled}}
    if len(endings) > 1 and None not in endings:
        for _, cells in rows:
            cells[1:] = cells[1].rsplit(None, 1) if len(cells) > 1 else []
    return rows


def _by_suffix(rows: list[Row], file: Path) -> tuple[int, list[str], int]:
    """Return the first row after the header, the headings and the column of paths. Rows above those are titles."""
    votes = Counter(
        index for _, cells in rows[-_SAMPLE:] for index, cell in enumerate(cells) if _IMAGE_CELL.search(cell)
    )
    if not (columns := [index for index, count in votes.items() if 2 * count > max(votes.values())]):
        raise _no_image(file)

    def is_data(cells: list[str]) -> bool:
        own = [cells[index] for index in columns if index < len(cells)]
        return any(_IMAGE_CELL.search(cell) or (sum(map(bool, cells)) > 1 and _names_file(cell)) for cell in own)

    start = next(index for index, (_, cells) in enumerate(rows) if is_data(cells))
    above = rows[start - 1][1] if start else []
    headings = list(above) if sum(map(bool, above)) > 1 and len(above) >= min(_usual_width(rows[start:]), 3) else []
    if all("://" in "".join(rows[-1][1][index : index + 1]) for index in columns):  # where the images came from
        columns = [own] if (own := _column(headings, PATH_HEADINGS)) is not None else columns
    if len(columns) > 1:
        headed = [each if index in columns else "" for index, each in enumerate(headings)]
        if (own := _column(headed, PATH_HEADINGS)) is None:
            raise UserError(f"{file} has several columns that could hold the path. Head the right one with: path")
        return start, headings, own
    return start, headings, columns[0]


def _by_ids(rows: list[Row], file: Path) -> tuple[int, list[str], int]:
    """The same where the images are named without a suffix. If no heading tells their column, the disk does."""
    width = _usual_width(rows)
    full = (at for at, (_, cells) in enumerate(rows[:20]) if sum(map(bool, cells)) > 1 and len(cells) >= width)
    if (index := next(full, None)) is None:
        raise _no_image(file)
    for later, (_, cells) in enumerate(rows[index : index + 5], index):  # a title may have two cells too
        if sum(map(bool, cells)) > 1 and (column := _column(cells, PATH_HEADINGS)) is not None:
            return later + 1, list(cells), column
    found = {}
    for column in range(len(first := rows[index][1])):
        names = [cells[column] for _, cells in rows[index:][-20:] if len(cells) > column]
        finder = ImageFinder(find_images(file, names))
        found[column] = len(set(filter(_IMAGE_CELL.search, filter(None, map(finder.find, names))))), finder
    column = max(found, key=lambda each: found[each][0])
    if not found[column][0]:
        raise _no_image(file)
    return (index, [], column) if found[column][1].find(first[column]) else (index + 1, list(first), column)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows[-_SAMPLE:] if len(cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _names_file(cell: str) -> bool:
    return bool(_IMAGE_CELL.search(cell) or _OTHER_FILE.fullmatch(cell))


def _column(headings: list[str], names: Iterable[str]) -> int | None:
    own = list(map(heading, headings))
    return next((own.index(name) for name in names if name in own), None)


def _no_image(file: Path) -> UserError:
    return UserError(
        f"{file} lists no image. Each line should read like: train/cat/1.jpg 0. If it names its images without a "
        "suffix, head their column with: image"
    )
