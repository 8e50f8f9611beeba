"""A table with a row for each box."""

import re
from pathlib import Path

from mra_mm.errors import UserError

from .annotations import Annotations
from .class_tables import MISSING, require_one_spelling
from .image_files import locate_images
from .image_folder import find_images
from .images import measure_images
from .names import composed, in_label_order, listed, whole_number
from .records import NOT_SCORED_AREA, Category, ImageRecord, ObjectRecord, checked_box, to_columns
from .tables import LABEL_HEADINGS, Table

_WIDTH, _HEIGHT = "w bbox_w box_w bbox_width box_width width", "h bbox_h box_h bbox_height box_height height"
# For each way to give a box, the headings that each of its four numbers may have.
BOX_HEADINGS = {
    "corners": ("xmin x_min x1 left x0", "ymin y_min y1 top y0", "xmax x_max x2 right", "ymax y_max y2 bottom"),
    "centre": ("x_center xcenter x_centre center_x cx xc", "y_center ycenter y_centre center_y cy yc", _WIDTH, _HEIGHT),
    "size": ("bbox_x box_x x xmin x_min x1 left", "bbox_y box_y y ymin y_min y1 top", _WIDTH, _HEIGHT),
}
SIZE_HEADINGS = ("image_width img_width width", "image_height img_height height")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")


def box_columns(table: Table) -> tuple[str, list[int]] | None:
    """Return how a table gives its boxes, and their columns. One `bbox` column holds x, y, width and height."""
    if None not in (zero_based := [table.column([name]) for name in ("x0", "y0", "x1", "y1")]):
        return "corners", [each or 0 for each in zero_based]
    for kind, headings in BOX_HEADINGS.items():
        if None not in (columns := [table.column(names.split()) for names in headings]):
            return kind, [each or 0 for each in columns]
    if (column := table.column(["bbox"])) is not None:
        return "size", [column]
    # keras-retinanet's has no header: path, x1, y1, x2, y2, class.
    if not any(table.headings) and len(table.headings) == 6 and table.path_column == 0:
        cells = [cell for row in table.rows[:100] for cell in row[1:5] if cell]
        return ("corners", [1, 2, 3, 4]) if cells and all(map(_NUMBER.fullmatch, cells)) else None
    return None


def read_box_table(
    table: Table, part: str | None, images: Path | None, label_column: str | None = None, group_by: str | None = None
) -> Annotations:
    """A row without a box is an image without objects. Numbers that never pass 1 are fractions of the image."""
    if (found := box_columns(table)) is None:
        raise UserError(f"{table.file} has no columns of boxes. Head them with: xmin, ymin, xmax, ymax")
    kind, columns = found
    parts, paths = table.parts(label_column), table.paths()
    grouping = table.chosen_column(group_by, "--group-by") if group_by else None
    size_columns = [each if (each := table.column(names.split())) not in columns else None for names in SIZE_HEADINGS]
    difficult = table.column(["difficult"])
    taken = {table.path_column, *columns, *size_columns, grouping, difficult, parts[0] if parts else None}
    names, boxes = _names(table, label_column, taken), [_numbers(table, row, columns) for row in range(len(paths))]
    boxed = [row for row, box in enumerate(boxes) if box]
    for row in boxed:
        if names[row].lower() in MISSING:
            raise UserError(f"{table.at(row)}: the box has no class. Give it one, or remove the row.")
    require_one_spelling(table, {names[row]: row for row in reversed(boxed)})
    id_of = {name: id_ for id_, name in enumerate(in_label_order(names[row] for row in boxed), 1)}
    if not id_of:
        raise UserError(f"{table.file} has no box.")

    rows = [row for row in range(len(paths)) if not (part and parts) or parts[1][row] == part]
    first_row: dict[str, int] = {}
    for row in rows:
        first_row.setdefault(paths[row], row)
    files = list(first_row)
    root = images or find_images(table.file, files, part)
    sizes = _sizes(table, first_row, size_columns, root)
    fractions = all(max(boxes[row]) <= 1.001 for row in boxed)
    image_of, objects = {name: index for index, name in enumerate(files)}, []
    for row in (row for row in rows if boxes[row]):
        image = image_of[paths[row]]
        values = (
            [value * side for value, side in zip(boxes[row], sizes[image] * 2, strict=True)]
            if fractions
            else boxes[row]
        )
        hard = difficult is not None and table.rows[row][difficult].lower() in ("1", "true")
        box = _as_box(kind, values, table.at(row))
        objects.append(ObjectRecord(image, id_of[names[row]], box, NOT_SCORED_AREA if hard else None, ignore=hard))
    if 2 * sum(min(each.bbox[2:]) < 0 for each in objects) > len(objects):  # type: ignore[index, type-var, operator, misc]
        raise UserError(
            f"{table.file}: {table.named(columns)} should be corners, but most boxes end before they start."
        )
    unboxed = [table.lines[row] for row in rows if not boxes[row] and names[row] in id_of]
    notes = listed(f"Lines of {table.file} with a class and no box, which give no object", unboxed)
    records = [ImageRecord(index, *size, name) for index, (name, size) in enumerate(zip(files, sizes, strict=True))]
    categories = [Category(id_, name) for name, id_ in id_of.items()]
    groups = None if grouping is None else [table.rows[row][grouping] for row in first_row.values()]
    return Annotations(
        str(table.file), to_columns(records, categories, objects, str(table.file), notes), None, root, groups
    )


def _names(table: Table, label_column: str | None, taken: set[int | None]) -> list[str]:
    """A table with nothing but boxes has one class."""
    headings = (*LABEL_HEADINGS, "label_name", "labelname", "category_name", "category_id", "name")
    column = table.chosen_column(label_column, "--label-column") if label_column else table.column(headings)
    others = [each for each in range(len(table.headings)) if each not in taken and any(table.values(each))]
    if column is None or column == table.path_column:
        if not others:
            return ["object"] * len(table.rows)
        if any(table.headings):
            raise UserError(f"{table.file}: say with --label-column which holds the class: {table.named(others[:20])}.")
        column = others[0]
    return list(map(composed, table.values(column)))


def _numbers(table: Table, row: int, columns: list[int]) -> list[float]:
    """Return a row's four numbers, or none if its cells are empty."""
    cells = [table.rows[row][each] for each in columns]
    if all(cell.lower() in MISSING or cell == "[]" for cell in cells):
        return []
    words = re.split(r"[\s,;]+", cells[0].strip("[]() ")) if len(cells) == 1 else [c.replace(",", ".") for c in cells]
    try:
        x, y, third, fourth = map(float, words)
    except ValueError:
        raise UserError(f"{table.at(row)}: a box is four numbers, not {' '.join(cells)[:200]!r}.") from None
    return [x, y, third, fourth]


def _as_box(kind: str, values: list[float], where: str) -> tuple[float, ...]:
    x, y, width, height = values
    if kind == "corners":
        return checked_box(x, y, width - x, height - y, where)
    return checked_box(*((x - width / 2, y - height / 2) if kind == "centre" else (x, y)), width, height, where)


def _sizes(table: Table, first_row: dict[str, int], columns: list[int | None], root: Path) -> list[tuple[int, int]]:
    """Return each image's width and height: as stated, or else measured."""
    stated = {
        name: [0 if each is None else whole_number(table.rows[row][each]) or 0 for each in columns]
        for name, row in first_row.items()
    }
    unknown = [name for name, size in stated.items() if not min(size)]
    measured = dict(zip(unknown, measure_images(root, locate_images(unknown, root, table.file)), strict=True))
    return [measured.get(name) or (width, height) for name, (width, height) in stated.items()]
