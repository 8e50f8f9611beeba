"""Reading what a user points at, with all its parts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from mra_mm.arguments import PathLike, optional_path
from mra_mm.errors import UserError

from .image_files import ImageFinder
from .layout import find_parts
from .roles import ROLES
from .sources import Source
from .split import Split, read_split


@dataclass(frozen=True)
class DataSet:
    """Attributes:
    val: What is scored during training. Beside a training part alone, that is the test part.
    notes: What was found and is not used.
    """

    train: Split
    val: Split | None
    test: Split | None
    notes: list[str]

    @property
    def splits(self) -> list[Split]:
        """Each part, once."""
        return [self.train, *filter(None, [self.val, None if self.test is self.val else self.test])]


def read_data(
    data: PathLike,
    val: PathLike | None = None,
    images: PathLike | None = None,
    val_images: PathLike | None = None,
    format: str | None = None,
    label_column: str | None = None,
    group_by: str | None = None,
) -> DataSet:
    """The arguments are `inspect`'s."""
    layout, root = find_parts(Path(data), format, label_column), optional_path(images)
    sources, notes = dict(layout.parts), list(layout.notes)
    if "train" not in sources:
        sources = dict(train=sources.pop(next(iter(sources))), **sources)
    if val is not None:
        sources["val"] = choose_part(Path(val), ("val", "test", "train"), None, label_column)
    for option, value in (("--label-column", label_column), ("--group-by", group_by)):
        if value and sources["train"].format not in ("labels", "boxes"):
            raise UserError(f"{option} names a column of a table, and {sources['train']} is none.")
    sources = {part: source.grouped_if_it_can(group_by) for part, source in sources.items()}
    train, others = read_split(replace(sources.pop("train"), group_by=group_by), root), {}
    if not train.files:
        raise UserError(f"{train.source} gives no image a class. {' '.join(train.notes)}".strip())
    for part, source in sources.items():
        if source.task != train.task and (val is not None or source.format != "coco"):
            raise UserError(f"{train.source} is for {train.task}, but {source} is for {source.task}.")
        try:
            split = _read_other(
                source, optional_path(val_images) if part == "val" or "val" not in sources else None, root
            )
        except UserError as error:
            if part == "val":
                raise
            notes.append(f"The test part is not used. {error}")  # a competition's names images, but no classes
            continue
        if len(split.labels) or (part == "val" and val is not None):
            others[part] = split
        else:
            notes.append(f"{source} has no labels, so it is not used.")
    return DataSet(train, others.get("val") or others.get("test"), others.get("test"), notes)


def choose_part(
    data: Path, wanted: tuple[str, ...], format: str | None = None, label_column: str | None = None
) -> Source:
    """Return the first of the wanted parts that the data has. Data without parts serves as any."""
    parts = find_parts(data, format, label_column).parts
    if len(parts) == 1 and not (only := next(iter(parts.values()))).parts:
        return only
    if (found := next((each for each in wanted if each in parts), None)) is None:
        raise UserError(f"{data} has no {wanted[0]} part, only {' and '.join(parts)}.")
    return parts[found]


def read_scored_part(
    data: Path,
    part: str | None,
    images: Path | None,
    format: str | None,
    label_column: str | None,
    known: Collection[str],
) -> Split:
    """Read the part that a model is scored on: unless `part` says, the first of test, val and train that has labels."""
    if part:
        return read_split(choose_part(data, (part,), format, label_column), images, known=known)
    parts = find_parts(data, format, label_column).parts
    *others, last = (parts[each] for each in reversed(ROLES) if each in parts)
    for source in others:
        if len((split := read_split(source, images, known=known)).labels):
            return split
    return read_split(last, images, known=known)


def _read_other(source: Source, own: Path | None, training: Path | None) -> Split:
    """`--images` also serves a part whose images are not found near it."""
    if own or not training:
        return read_split(source, own)
    try:
        split = read_split(source, None)
        if not split.files or ImageFinder(split.root).find(split.files[0]):
            return split
    except UserError:
        pass
    return read_split(source, training)
