"""Which reader a file or folder needs, and which parts it holds."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError

from .annotations import Annotations
from .box_tables import box_columns, read_box_table
from .class_folders import read_class_folders
from .class_tables import read_class_table
from .image_files import is_image
from .inaturalist import has_classes_only, read_inaturalist
from .json_files import JSON_SUFFIXES
from .labelled import Labelled
from .roles import ROLES
from .tables import TABLE_SUFFIXES, Table, heading, read_table
from .text_files import WORKBOOK_SUFFIXES
from .voc import is_voc_folder, open_voc, read_voc
from .yolo import YAML_SUFFIXES, is_yolo_folder, open_yolo, read_yolo

# Each format's task, and what messages call it.
FORMATS = {
    "folders": ("classification", "class folders"),
    "labels": ("classification", "a table of classes"),
    "inaturalist": ("classification", "iNaturalist's JSON"),
    "coco": ("detection", "a COCO or LVIS file"),
    "yolo": ("detection", "YOLO"),
    "voc": ("detection", "Pascal VOC"),
    "boxes": ("detection", "a table of boxes"),
}


@dataclass(frozen=True)
class Source:
    """A file or folder in one format, or one part of it.

    Attributes:
        parts: The roles of the parts that the file or folder itself tells apart.
        part: One of those, or None for all of it.
        label_column, group_by: The columns of a table that the user named.
        content: What was read to know that, for the reader to go on from.
    """

    path: Path
    format: str
    parts: tuple[str, ...] = ()
    part: str | None = None
    label_column: str | None = None
    group_by: str | None = None
    content: Any = field(default=None, compare=False, repr=False)

    @property
    def task(self) -> str:
        return FORMATS[self.format][0]

    @property
    def notes(self) -> list[str]:
        """What the reader found odd about all parts."""
        return getattr(self.content, "notes", [])

    def __str__(self) -> str:
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    def select(self, *wanted: str) -> "Source":
        """Return the first of these parts that the source has, or all of it if it has no parts."""
        if not self.parts:
            return self
        if (part := next((each for each in wanted if each in self.parts), None)) is None:
            raise UserError(f"{self.path} has no {wanted[0]} part, only {' and '.join(self.parts)}.")
        return replace(self, part=part)

    def part_for(self, part: str | None, *by_default: str) -> "Source":
        """Return the part that a config names, which must exist, or else the first of those for its purpose."""
        if part and not self.parts:
            raise UserError(f"The config asks for the {part} part of {self.path}, which has no parts. Remove `part`.")
        return self.select(part) if part else self.select(*by_default) if by_default else self

    def grouped_if_it_can(self, group_by: str | None) -> "Source":
        """Only the part that we split needs that column, so the others may lack it."""
        has_it = group_by and isinstance(self.content, Table) and self.content.column([heading(group_by)]) is not None
        return replace(self, group_by=group_by) if has_it else self

    def labelled(self, known: Collection[str] = ()) -> Labelled:
        """Read a classification set. `known` are a trained model's classes."""
        if self.format == "labels":
            return read_class_table(self.content, self.part, self.label_column, self.group_by, known)
        return read_class_folders(self.path) if self.format == "folders" else read_inaturalist(self.path)

    def annotations(self, images: Path | None = None) -> Annotations:
        """Read a detection set. `images` is the folder that its names start from, if the user gave one."""
        if self.format == "yolo":
            return read_yolo(self.content, self.part)
        if self.format == "voc":
            return read_voc(self.content, self.part, images)
        if self.format == "boxes":
            return read_box_table(self.content, self.part, images, self.label_column, self.group_by)
        return Annotations.load(self.path, images)


def open_source(
    path: Path, format: str | None = None, label_column: str | None = None, task: str | None = None
) -> Source:
    """Open a file or folder in the format that its name and content show. `task` settles what could serve both."""
    content: Any = None
    format, parts = format or _format_of(path, task), []
    if format in ("yolo", "voc"):
        content = open_yolo(path) if format == "yolo" else open_voc(path)
        parts = list(content.parts)
    elif format in ("labels", "boxes", "table"):
        content = read_table(path)
        if format == "table":
            format = "boxes" if task == "detection" or (task is None and box_columns(content)) else "labels"
        parts = found[1] if (found := content.parts(label_column)) else []
    own = set(parts)
    return Source(
        path, format, tuple(each for each in ROLES if each in own), label_column=label_column, content=content
    )


def _format_of(path: Path, task: str | None) -> str:
    name = path.name.lower()
    if path.is_dir():
        if task == "classification":
            return "folders"
        return "voc" if is_voc_folder(path) else "yolo" if task or is_yolo_folder(path) else "folders"
    if name.endswith(JSON_SUFFIXES):
        return "inaturalist" if task == "classification" or (task is None and has_classes_only(path)) else "coco"
    if name.endswith(YAML_SUFFIXES):
        return "yolo"
    if is_image(name) or name.endswith(".xml"):
        raise UserError(f"{path} is one image, or the labels of one. Give the folder or file of the whole set.")
    if not path.exists() and not path.suffix:
        raise UserError(f"There is no file or folder {path.absolute()}.")
    # An annotation file may have any name.
    return "coco" if task == "detection" and not name.endswith(TABLE_SUFFIXES + WORKBOOK_SUFFIXES) else "table"


def read_annotations(path: str, *parts: str) -> Annotations:
    """Read a detection set in any format: the first of these parts, if it has any."""
    return open_source(Path(path), task="detection").select(*parts).annotations()
