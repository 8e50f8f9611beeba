"""Finding the training, validation and test parts in a user's folder. One that reads in two ways is refused."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from mra_mm.errors import UserError

from .class_folders import class_folders
from .image_files import entries, files_under, is_image, subfolders
from .image_folder import LABEL_FOLDERS
from .label_files import label_files
from .names import listed
from .roles import ROLES, role
from .sources import FORMATS, Source, open_source
from .split import read_split
from .tables import LABEL_HEADINGS
from .text_files import WORKBOOK_SUFFIXES, workbook_error
from .voc import is_voc_folder
from .yolo import YAML_SUFFIXES, is_yolo_folder

PLAIN_FOLDERS = ("images", "imgs", "img", "data", "photos", "masks", *LABEL_FOLDERS)  # no class has these names

Readings = dict[str, list[Source]]


@dataclass(frozen=True)
class Layout:
    """Attributes:
    parts: By role. A set without parts is all "train".
    notes: What was found and is not used.
    """

    parts: dict[str, Source]
    notes: list[str]


def find_parts(data: Path, format: str | None = None, label_column: str | None = None) -> Layout:
    """`format` is the one way in which the user wants the data read."""
    data = Path(os.path.abspath(data.expanduser()))
    if format not in (None, *FORMATS):
        raise UserError(f"--format is one of {', '.join(FORMATS)}, not {format!r}.")
    if data.is_file():
        source = open_source(data, format, label_column)
        return Layout({each: source.select(each) for each in source.parts} or dict(train=source), source.notes)
    if not data.is_dir():
        raise UserError(f"There is no file or folder {data}.")
    readings, unreadable = _readings(data, format, label_column)
    if not readings and not unreadable and (inner := _only_folder(data)):
        return find_parts(inner, format, label_column)
    if format and format not in readings:
        raise next(iter(unreadable.values()), UserError(f"{data} holds nothing that reads as {FORMATS[format][1]}."))
    chosen = readings[format or _choose_reading(data, readings, unreadable)]
    parts = _assign_roles(chosen, data)
    used = {source.path for source in parts.values()}
    others = {*unreadable, *(source.path for sources in readings.values() for source in sources)} - used
    unused = sorted(
        str(path.relative_to(data)) for path in others if path.is_file() or path in {each.path for each in chosen}
    )
    notes = [note for source in chosen if source.path in used for note in source.notes]
    return Layout(parts, notes + listed(f"Files and folders of labels in {data} that are not used", unused))


def _readings(data: Path, format: str | None, label_column: str | None) -> tuple[Readings, dict[Path, UserError]]:
    """Return the sources of each format in which the folder could be read, and the label files that cannot be."""
    readings, unreadable = defaultdict(list), {}
    by_role = [folder for folder in subfolders(data) if role(folder.name)]
    for file in (file for place in (data, *by_role, *subfolders(data, *LABEL_FOLDERS)) for file in label_files(place)):
        try:
            source = open_source(file, None, label_column, FORMATS[format][0] if format else None)
            readings[source.format].append(source)
        except UserError as error:
            unreadable[file] = error
    # COCO's own folder has captions and key points beside the instances.
    if instances := [each for each in readings.get("coco", ()) if "instances" in each.path.name]:
        readings["coco"] = instances
    described = "yolo" in readings or any(file.suffix.lower() in YAML_SUFFIXES for file in unreadable)
    for name, holds in (("voc", is_voc_folder), ("yolo", is_yolo_folder))[: 1 if described else 2]:
        if format in (None, name):
            readings[name] = [open_source(place, name) for place in ([data] if holds(data) else filter(holds, by_role))]
    if readings["yolo"]:  # its lists of images have no classes
        readings["labels"] = [each for each in readings["labels"] if each.path.suffix.lower() != ".txt"]
    if places := _class_folder_parts(data, by_role, insist=format == "folders"):
        readings["folders"] = [Source(place, "folders") for place in places]
    return {name: sources for name, sources in readings.items() if sources}, unreadable


def _class_folder_parts(data: Path, by_role: list[Path], insist: bool) -> list[Path]:
    """A class may itself be called "train". Its folder holds images, not folders of them."""
    parts = list(filter(_holds_classes, by_role))
    others = [
        each for each in class_folders(data).values() if each not in by_role and each.name.lower() not in PLAIN_FOLDERS
    ]
    if any(role(each.name) == "train" for each in parts) and not (insist and len(parts) == 1 and others):
        return parts
    with_images = [each for each in others if any(map(is_image, files_under(each)))]
    classes = len(with_images) + sum(any(map(is_image, files_under(each))) for each in by_role if with_images)
    return [data] if classes > 1 or insist else parts


def _holds_classes(folder: Path) -> bool:
    found = entries(folder)
    classes = sum(entry.is_dir() and entry.name.lower() not in PLAIN_FOLDERS for entry in found)
    return classes > sum(is_image(entry.name) for entry in found)


def _only_folder(data: Path) -> Path | None:
    """An archive often unpacks into one folder."""
    folders = subfolders(data)
    wraps = len(folders) == 1 and subfolders(folders[0]) and not folders[0].is_symlink()
    return folders[0] if wraps and not any(is_image(entry.name) for entry in entries(data)) else None


def _choose_reading(data: Path, readings: Readings, unreadable: dict[Path, UserError]) -> str:
    # A table that only may hold classes, such as one of cameras, gives way to annotations.
    kinds = [name for name in readings if name not in ("folders", "labels")]
    if "labels" in readings and (not kinds or any(map(_says_classes, readings["labels"]))):
        kinds.append("labels")
    if len(kinds) > 1:
        raise _two_ways(data, readings[kinds[0]][0], readings[kinds[1]][0])
    in_parts = "folders" in readings and readings["folders"][0].path != data
    for file, error in unreadable.items():
        if (not kinds and not in_parts) or (
            kinds and file.suffix == readings[kinds[0]][0].path.suffix and role(str(file.relative_to(data)))
        ):
            raise (
                UserError(f"{error} If the folders are the classes, pass --format folders.")
                if "folders" in readings and not kinds
                else error
            )
    if kinds == ["labels"] and "folders" in readings:
        return _table_or_folders(data, readings["labels"], readings["folders"])
    if kinds:
        return kinds[0]
    if "folders" in readings:
        _require_plain_classes(data, readings["folders"])
        return "folders"
    if workbooks := [entry.path for entry in entries(data) if entry.name.lower().endswith(WORKBOOK_SUFFIXES)]:
        raise workbook_error(workbooks[0])
    if len(folders := subfolders(data)) > 1 and all(role(each.name) for each in folders):
        raise UserError(f"{data} has no class folders inside {folders[0].name}/, and no file of labels.")
    readings["folders"] = [Source(data, "folders")]  # its reader says what is missing
    return "folders"


def _says_classes(table: Source) -> bool:
    named = role(table.path.name) or re.search("label|class|truth|annot", table.path.name.lower())
    return bool(named or table.label_column or table.content.column(LABEL_HEADINGS) is not None)


def _table_or_folders(data: Path, tables: list[Source], folders: list[Source]) -> str:
    """The two may say the same. Or the folders may be mere batches, if the tables give all their images a class."""
    if tables[0].label_column:
        return "labels"
    class_of: dict[str, str] = {}
    for table in tables:
        try:
            split = read_split(table)
            class_of |= dict(
                zip(map(os.path.normpath, split.paths), (split.names[each] for each in split.labels), strict=True)
            )
        except UserError:
            if role(table.path.name) != "test":
                raise _two_ways(data, table, folders[0]) from None
    folder_of = {
        os.path.join(folder, name): folder.name
        for source in folders
        for folder in class_folders(source.path).values()
        for name in filter(is_image, files_under(folder))
    }
    pairs = {(folder_of[path], name) for path, name in class_of.items() if path in folder_of}
    agree = len(pairs) == len({own for own, _ in pairs}) == len({name for _, name in pairs}) > 1
    whole, in_parts = folder_of.keys() <= class_of.keys(), folders[0].path != data
    if not class_of or (in_parts and agree and whole and not any(table.parts for table in tables)):
        return "folders"
    if (agree and whole) or (
        not in_parts and all(map(_says_classes, tables)) and (whole or (agree and role(tables[0].path.name)))
    ):
        return "labels"
    raise _two_ways(data, tables[0], folders[0])


def _require_plain_classes(data: Path, folders: list[Source]) -> None:
    """Refuse folders that could as well be parts of the set as classes."""
    tops = [each for each in class_folders(data).values() if each.name.lower() not in PLAIN_FOLDERS]
    inner = {top: {each.name for each in subfolders(top)} for top in tops if _holds_classes(top)}
    if folders[0].path == data:
        doubt = len(inner) == len(tops) <= 4 and len(set.intersection(*inner.values())) > 1
    else:  # train/ beside car/ and ship/
        doubt = len(folders) == 1 and len(inner) > 1
    if doubt:
        first, second, *_ = inner
        raise UserError(
            f"{data} can be read in two ways: {first.name} and {second.name} may be classes, or parts of a set whose "
            f"classes are {', '.join(sorted(inner[first])[:3])} and so on. For the first, pass --format folders. For "
            "the second, give the training part's folder, and the validation part's with --val."
        )


def _two_ways(data: Path, first: Source, second: Source) -> UserError:
    one, other = (f"as {FORMATS[each.format][1]} ({_example(each)})" for each in (first, second))
    return UserError(
        f"{data} can be read in two ways: {one}, or {other}. Choose with --format {first.format} or "
        f"--format {second.format}."
    )


def _example(source: Source) -> str:
    return (
        ", ".join([*class_folders(source.path)][:3]) + f" in {source.path}"
        if source.format == "folders"
        else str(source.path)
    )


def _assign_roles(sources: list[Source], data: Path) -> dict[str, Source]:
    found: dict[str | None, list[Source]] = defaultdict(list)
    for source in sources:
        own = role(str(source.path.relative_to(data)))
        if source.parts and own in (None, "train"):
            for part in source.parts:
                found[part].append(source.select(part))
        else:
            found[own].append(replace(source, part=own) if own in source.parts else source)
    found["train"] = found["train"] or found[None]
    for part, name in zip(ROLES, ("training", "validation", "test"), strict=True):
        # COCO's folder has several test files. Beside a validation set, none of them is needed.
        if len(found[part]) > 1 and not (part == "test" and found["val"]):
            raise UserError(
                f"Both {found[part][0]} and {found[part][1]} could be the {name} set. "
                "Give the training set in place of the folder, and the validation set with --val."
            )
    return {part: found[part][0] for part in ROLES if len(found[part]) == 1}
