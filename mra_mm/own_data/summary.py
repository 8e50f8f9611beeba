"""`mra_mm.inspect`: the description of a data set. It needs neither torch nor the stack."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.data_set import DataSet, read_data
from mra_mm.formats.split import Split
from mra_mm.tables import format_table

from .copies import together
from .holdout import too_small
from .problems import Problem, counts_in, find_problems, unscored

ENDS = 10


@as_user_errors()
def inspect(
    data: PathLike,
    *,
    val: PathLike | None = None,
    images: PathLike | None = None,
    val_images: PathLike | None = None,
    format: str | None = None,
    label_column: str | None = None,
    group_by: str | None = None,
    quick: bool = False,
    all_classes: bool = False,
    echo: Echo = silent,
) -> dict[str, Any]:
    """Return a data set's `task`, its parts, its `classes` with their counts and groups, and its `problems`.

    Args:
        data: Class folders, a list or table, a COCO, LVIS, YOLO or VOC set, or a folder that holds such sets.
        val: The validation set. By default it is looked for in `data`.
        images, val_images: The folders that a file's image names start from. By default they are looked for.
        format: Where the data reads in two ways: "folders", "labels", "inaturalist", "coco", "yolo", "voc" or "boxes".
        label_column: The heading of a table's column of classes.
        group_by: A column, such as a patient's id. Rows that share its value stay on one side of a split.
        quick: Do not open the images to find corrupt ones and copies.
        all_classes: Give `echo` every class, not only the largest and smallest.
    """
    found = read_data(data, val, images, val_images, format, label_column, group_by)
    problems = find_problems(found, open_files=not quick)
    if found.val is None:
        by_content = not quick and not any(problem.fatal for problem in problems)
        problems += unscored(found.train, too_small(found.train, together(found.train, by_content)))
    summary = summarise(found, problems)
    echo(summary_text(summary, all_classes))
    return summary


def summarise(data: DataSet, problems: list[Problem]) -> dict[str, Any]:
    """Return plain data. The classes are in label order, and `count` is training images."""
    train, val, test = data.train, data.val, data.test
    columns: dict[str, list[Any]] = dict(name=train.names, count=train.counts.tolist(), group=train.groups())
    if train.annotations is not None:
        columns["id"] = list(map(train.annotations.category_keys.own, range(len(train.names))))
        columns["instances"] = np.bincount(train.labels, minlength=len(train.names)).tolist()
    for key, other in zip(("val_count", "test_count"), data.splits[1:], strict=False):
        try:
            columns[key] = counts_in(train, other)
        except UserError:  # it is among the problems
            columns[key] = [None] * len(train.names)
    present = train.counts[train.counts > 0]
    return dict(
        task=train.task,
        format=train.source.format,
        masks=bool(train.has_masks),
        train=_about(train),
        val=val and _about(val),
        test=test and _about(test),
        imbalance=float(present.max() / present.min()) if len(present) else None,
        groups={group: columns["group"].count(group) for group in reversed(train.group_names)},
        classes=[dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        problems=list(map(asdict, problems)),
    )


def summary_text(summary: dict[str, Any], all_classes: bool) -> str:
    classes = sorted(summary["classes"], key=lambda each: -each["count"])
    task = summary["task"] + (", with masks" if summary["masks"] else "")
    lines = [f"Task: {task}"]
    for name, title in (("train", "Training"), ("val", "Validation"), ("test", "Test")):
        if name == "val" and summary["test"] and summary["test"] == summary["val"]:
            lines.append("Validation: none found, so the test part is scored during training")
        elif about := summary[name]:
            part = f" ({about['part']})" if about["part"] else ""
            lines.append(f"{title}: {about['images']:,} images in {about['source']}{part}")
        elif name == "val":
            lines.append("Validation: none found, so init holds some images out")
    imbalance = f"; imbalance {summary['imbalance']:,.1f}" if summary["imbalance"] else ""
    lines.append(f"Classes: {len(classes):,}, of {classes[-1]['count']:,} to {classes[0]['count']:,} images{imbalance}")
    problems = problem_lines([Problem(**each) for each in summary["problems"]]) or "No problems found."
    tables = _group_table(summary["groups"], classes), _class_table(classes, all_classes)
    return "\n\n".join(["\n".join(lines), *tables, problems])


def problem_lines(problems: list[Problem]) -> str:
    return "\n".join(f"{'Error' if problem.fatal else 'Note'}: {problem.message}" for problem in problems)


def _about(split: Split) -> dict[str, Any]:
    return dict(
        source=str(split.source.path),
        part=split.source.part,
        root=str(split.root),
        images=len(split.files),
        instances=len(split.labels),
    )


def _group_table(groups: dict[str, int], classes: list[dict[str, Any]]) -> str:
    rows = []
    for group, size in groups.items():
        counts = [each["count"] for each in classes if each["group"] == group]
        rows.append([group, size, f"{min(counts):,} to {max(counts):,}" if counts else None])
    return format_table(["group", "classes", "images a class"], rows)


def _class_table(classes: list[dict[str, Any]], all_classes: bool) -> str:
    titles = dict(
        name="class",
        count="images",
        instances="instances",
        val_count="val images",
        test_count="test images",
        group="group",
    )
    keys = [key for key in titles if key in classes[0]]
    rows = [[_printable(each[key]) for key in keys] for each in classes]
    if not all_classes and len(rows) > 3 * ENDS:
        rows[ENDS:-ENDS] = [[f"({len(rows) - 2 * ENDS:,} more: --all)", *[""] * (len(keys) - 1)]]
    return format_table([titles[key] for key in keys], rows)


def _printable(cell: Any) -> Any:
    """A control character in a name must not reach the terminal."""
    return repr(cell) if isinstance(cell, str) and not cell.isprintable() else cell
