"""Lists and tables that give each image a class."""

import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from mra_mm.errors import UserError

from .image_files import is_image
from .labelled import Labelled, match_names
from .names import composed, listed, loose_name, whole_number
from .tables import LABEL_HEADINGS, Table, heading, read_table

# What pandas, databases and spreadsheets write for a missing value. `NA` and `none` can be classes.
MISSING = frozenset(("", "nan", "#n/a", "n/a", "<na>", "null", "#null!", "#value!", "#ref!", "#name?"))
_FLAGS = {"true": True, "false": False, "": False}
_SEVERAL_NUMBERS = re.compile(r"[-+.0-9]+[\s,;][-+.0-9\s,;]+")
_ONE_CLASS = "An image has one class."


def read_class_table(
    table: Table,
    part: str | None = None,
    label_column: str | None = None,
    group_by: str | None = None,
    known: Collection[str] = (),
) -> Labelled:
    """Read the rows of one part, or all of them. Names are kept as they are written.

    `known` are a trained model's classes. A name among them is a class, however much it looks like a mistake.
    """
    parts = table.parts(label_column)
    grouping = table.chosen_column(group_by, "--group-by") if group_by else None
    names = _names(table, label_column, {table.path_column, grouping, parts[0] if parts else None})
    accepted = match_names(set(names), list(known)).keys()
    rows = [row for row in range(len(names)) if not (part and parts) or parts[1][row] == part]
    unlabelled = {name for name in set(names) - accepted if name.lower() in MISSING}
    kept = [row for row in rows if names[row] not in unlabelled]
    first_row = {names[row]: row for row in reversed(kept)}
    doubtful = {name: row for name, row in reversed(first_row.items()) if name not in accepted}
    require_one_spelling(table, doubtful)
    notes = _require_one_class(table, doubtful, first_row.keys())
    left_out = [table.lines[row] for row in rows if names[row] in unlabelled]
    notes += listed(f"Lines of {table.file} without a class, which are left out", left_out)
    paths = table.paths()
    groups = None if grouping is None else [table.rows[row][grouping] for row in kept]
    return Labelled(table.file, [paths[row] for row in kept], [names[row] for row in kept], notes, groups)


def read_image_list(file: str | Path, num_classes: int) -> list[tuple[str, int]]:
    """Return the path and label on each line of a file whose labels are 0 to `num_classes - 1`."""
    table = read_table(file)
    names = _names(table, None, {table.path_column})
    label_of = {name: whole_number(name) for name in set(names)}
    records = []
    for row, (path, name) in enumerate(zip(table.paths(), names, strict=True)):
        if (label := label_of[name]) is None or not is_image(path):
            raise UserError(f"{table.at(row)}: {f'{path} {name}'[:200]!r} should be an image and a whole number.")
        if label >= num_classes:
            raise UserError(
                f"{table.at(row)}: the label is {name}, but {num_classes} classes take 0 to {num_classes - 1}. "
                "Correct the label or num_classes."
            )
        records.append((path, label))
    return records


def _names(table: Table, label_column: str | None, taken: set[int | None]) -> list[str]:
    """Return each row's class, from one column or from a column of zeros and ones for each class."""
    column = table.chosen_column(label_column, "--label-column") if label_column else table.column(LABEL_HEADINGS)
    if column is None:
        others = [each for each in range(len(table.headings)) if each not in taken and _holds_data(table, each)]
        if len(others) > 1:
            flags = [each for each in others if None not in map(_flag, set(table.values(each)))]
            if flags == others and all(table.headings[each] for each in others):
                return _from_one_hot(table, others)
            rest = table.named([each for each in others if each not in flags][:5])
            hint = (
                f" For a column of 0 and 1 a class, {rest} must hold only those, or go."
                if flags and flags != others
                else ""
            )
            raise UserError(
                f"{table.file} has several columns that could hold the class: {table.named(others[:20])}. "
                f"Name the right one with --label-column, or head it with: label.{hint}"
            )
        if not others:
            return [""] * len(table.rows)
        (column,) = others
    spelt = {name: composed(name) for name in set(table.values(column))}
    return [spelt[name] for name in table.values(column)]


def _holds_data(table: Table, column: int) -> bool:
    """Not an empty column, nor the row numbers that pandas writes first."""
    numbering = column == 0 and any(table.headings) and heading(table.headings[0]) in ("", "unnamed_0", "index")
    return any(table.values(column)) and not numbering


@lru_cache(64)
def _flag(cell: str) -> bool | None:
    """Read a cell of a column of zeros and ones."""
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _FLAGS.get(cell.lower())


def _from_one_hot(table: Table, columns: list[int]) -> list[str]:
    names = []
    for row, cells in enumerate(table.rows):
        own = [composed(table.headings[each]) for each in columns if _flag(cells[each])]
        if len(own) > 1:
            raise UserError(f"{table.at(row)}: both {own[0]!r} and {own[1]!r} are set. {_ONE_CLASS} Keep one.")
        names.append(own[0] if own and own != ["Unlabeled"] else "")  # that is Roboflow's column for no class
    return names


def require_one_spelling(table: Table, first_row: dict[str, int]) -> None:
    """A stray "Cat" among the cats would become a rare class. Single letters pass: a and A may be two classes."""
    first: dict[str | int, str] = {}
    for name in sorted(first_row, key=first_row.__getitem__):
        number = whole_number(name)
        other = first.setdefault(loose_name(name) if number is None else number, name)
        if other != name and max(len(name), len(other)) > 1:
            raise UserError(
                f"{table.file}: line {table.lines[first_row[other]]} has the class {other!r}, and line "
                f"{table.lines[first_row[name]]} has {name!r}. Spell them alike, or give them clearly different names "
                "if they are two classes."
            )


def _require_one_class(table: Table, first_row: dict[str, int], classes: Collection[str]) -> list[str]:
    """Refuse cells that list several classes. Return a note on a lone "hot dog" beside "hot" and "dog"."""
    joined = []
    for name in sorted(first_row, key=first_row.__getitem__):
        if _SEVERAL_NUMBERS.fullmatch(name.removesuffix(",0")) or re.fullmatch(r"\[.*[,\s].*\]", name) or "\n" in name:
            raise UserError(f"{table.at(first_row[name])}: {name[:200]!r} holds several values. {_ONE_CLASS} Keep one.")
        for separator in (r"\s*[,;|]\s*", r"\s+"):
            if len(words := set(re.split(separator, name))) > 1 and all(word in classes for word in words):
                joined.append(name)
                break
    plural = table.column(("labels", "tags", "classes")) is not None
    if len(joined) > 1 or (joined and (plural or re.search("[,;|]", joined[0]))):
        raise UserError(
            f"{table.at(first_row[joined[0]])}: {joined[0]!r} lists several of the file's classes. {_ONE_CLASS} "
            "Keep one, or join the words with _ if they name a class of its own."
        )
    return listed(f"Classes of {table.file} whose names join those of others", joined)
