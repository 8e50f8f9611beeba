"""YOLO: a text file of boxes or polygons for each image, in fractions of its size, and a `data.yaml` of the classes."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import yaml
from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.limits import check_classes

from .annotations import Annotations
from .image_files import ImageFinder, entries, files_under, is_image, locate_images, subfolders
from .images import measure_images
from .names import composed, listed, whole_number
from .records import Category, ImageRecord, ObjectRecord, checked_box, to_columns
from .roles import role
from .text_files import read_text

YAML_SUFFIXES = (".yaml", ".yml")
NAME_FILES = ("classes.txt", "obj.names", "classes.names")  # labelImg and Label Studio; Darknet and CVAT
_NUMBERS = re.compile(r"\s*\d+([\s,;]+[-+.\de]+){4}")


@dataclass(frozen=True)
class YoloSet:
    """Attributes:
    root: The folder that the images' names start from.
    names: The classes, or None where only their numbers are known.
    parts: By role, the folders of images and the lists of them. A set without parts has the one key None.
    keypoints: Whether the numbers after a box are key points, not a polygon.
    """

    path: Path
    root: Path
    names: list[str] | None
    parts: dict[str | None, list[Path]]
    keypoints: bool = False
    notes: list[str] = field(default_factory=list)


def describes_set(file: Path) -> bool:
    """Tell a `data.yaml` from a model's or a run's settings."""
    start = file.read_bytes()[: 2**20].decode(errors="ignore").replace("\0", "").replace("\r", "\n")
    keys = set(map(str.lower, re.findall(r"""(?m)^\W*(\w+)["']?\s*:""", start)))
    return file.stem.lower() == "data" or (bool(keys & {"names", "nc"}) and any(map(role, keys)))


def is_yolo_folder(folder: Path) -> bool:
    """Whether a folder without a `data.yaml` has label files: in `labels/`, or beside its images."""
    return any(_holds_labels(each) for each in (folder, *subfolders(folder, "obj_train_data"))) or any(
        _holds_labels(each, beside_images=False)
        for labels in subfolders(folder, "labels")
        for each in (labels, *subfolders(labels))
    )


def open_yolo(path: Path) -> YoloSet:
    """Take a `data.yaml`, or a folder whose classes are named in or above it."""
    if path.is_file():
        return _from_yaml(path)
    (images, *_) = subfolders(path, "images", "obj_train_data") or [path]
    by_role: dict[str | None, list[Path]] = {}
    for folder in subfolders(images):
        by_role.setdefault(role(folder.name), []).append(folder)
    return YoloSet(path, path, _names_near(path), by_role if by_role and None not in by_role else {None: [images]})


def read_yolo(data: YoloSet, part: str | None) -> Annotations:
    files = list(dict.fromkeys(name for place in data.parts[part] for name in _images_of(place, data.root)))
    if not files:
        raise UserError(f"{data.path}: {', '.join(map(str, data.parts[part]))} holds no image.")
    sizes, labels = measure_images(data.root, files), _LabelFiles(data.root)
    images, objects = [], []
    for index, (name, size) in enumerate(zip(tqdm(files, "Reading labels", delay=2, leave=False), sizes, strict=True)):
        images.append(ImageRecord(index, *size, name))
        if file := labels.of(name):
            objects += _read_objects(file, index, size, data)
    names = data.names or list(map(str, range(max((int(each.category_id) for each in objects), default=0) + 1)))
    listed_whole = all(place.is_dir() for place in data.parts[part])
    notes = listed(
        f"Label files of {data.path} without an image, which are left out", labels.unused() if listed_whole else []
    )
    categories = [Category(index, name) for index, name in enumerate(names)]
    return Annotations(str(data.path), to_columns(images, categories, objects, str(data.path), notes), root=data.root)


def _from_yaml(file: Path) -> YoloSet:
    try:
        # Every value stays text: YAML would read the classes `no` and `010` as False and 8.
        content = yaml.load(read_text(file), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise UserError(f"{file} should give `names`, and the folders of `train` and `val`.")
    content = {key.lower(): value for key, value in content.items()}
    parts: dict[str | None, list[Path]] = {}
    notes = []
    for key, value in content.items():
        if (own := role(key)) and key.isalpha() and value not in ("", "null", "~", []):
            given = value if isinstance(value, list) else [value]
            places = [_find_place(file, content, each) if isinstance(each, str) else None for each in given]
            if None not in places:
                parts[own] = list(filter(None, places))
            elif own == "train" or any(places):
                raise UserError(f"{file}: `{key}` names {given[places.index(None)]!r}, which is not there. Correct it.")
            else:
                notes.append(f"{file} names a `{key}` part, {given[0]!r}, that is not there.")
    for own in ("val", "test"):
        if own in parts and any(parts[own] == parts.get(other) for other in ("train", "val") if other != own):
            notes.append(f"The `{own}` part of {file} has the images of another part, so it is not used.")
            del parts[own]
    if not parts:
        raise UserError(f"{file} names no folder of images under `train`, `val` or `test`.")
    return YoloSet(file, file.parent, _class_names(content, file), parts, "kpt_shape" in content, notes)


def _class_names(content: dict[str, Any], file: Path) -> list[str] | None:
    names, count = content.get("names"), whole_number(str(content.get("nc")))
    if isinstance(names, dict):
        by_number = {whole_number(key): name for key, name in names.items()}
        if by_number.keys() != set(range(len(names))):
            raise UserError(f"{file}: `names` should number its {len(names)} classes from 0 to {len(names) - 1}.")
        names = [by_number[number] for number in range(len(names))]
    if not names:
        check_classes(count or 0, file)
        return list(map(str, range(count))) if count else None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UserError(f"{file}: `names` should be a list of the classes.")
    if count not in (None, len(names)):
        raise UserError(f"{file}: `nc` is {count}, but `names` has {len(names)} classes. Make them agree.")
    return [composed(name.strip()) for name in names]


def _find_place(file: Path, content: dict[str, Any], given: str) -> Path | None:
    """`path` is often another machine's. Roboflow writes `../train/images` for a folder beside the file."""
    given, top = given.replace("\\", "/").strip(), str(content.get("path") or "").replace("\\", "/")
    parts = [part for part in given.split("/") if part not in ("", ".", "..")]
    keep = 1 + (bool(parts) and role(parts[-1]) is None and len(parts) > 1)  # `images` alone could be any part's
    shortened = ["/".join(parts[start:]) for start in range(len(parts) - keep + 1)]
    as_written = [os.path.join(os.path.expanduser(top), given), given]
    for name in [*shortened[:1], *as_written] if "roboflow" in content else [*as_written, *shortened]:
        if place := _on_disk(file.parent, name):
            return place
    return None


def _on_disk(root: Path, name: str) -> Path | None:
    """Follow a path in any letter case."""
    place = Path(os.path.normpath(root / name))
    if os.path.exists(place):
        return place
    if place == place.parent or (parent := _on_disk(place.parent, "")) is None:
        return None
    return next((parent / each.name for each in entries(parent) if each.name.lower() == place.name.lower()), None)


def _names_near(folder: Path) -> list[str] | None:
    places = [folder, *subfolders(folder, "labels"), *folder.parents[:2]]
    for file in (place / entry.name for place in places for entry in entries(place)):
        if file.name.lower() in NAME_FILES:
            return [composed(line.strip()) for line in read_text(file).split("\n") if line.strip()]
        if file.suffix.lower() in YAML_SUFFIXES and file.is_file() and describes_set(file):
            return _from_yaml(file).names
    return None


def _images_of(place: Path, root: Path) -> list[str]:
    if place.is_dir():
        prefix = os.path.join(os.path.relpath(place, root), "").removeprefix("./")
        return [prefix + name for name in files_under(place) if is_image(name)]
    lines = (line.strip().replace("\\", "/") for line in read_text(place).split("\n"))
    names = [line.removeprefix("./") for line in lines if is_image(line)]
    start = place.parent if names and ImageFinder(place.parent).find(names[0]) else root
    return [os.path.relpath(start / name, root) for name in locate_images(names, start, place)]


class _LabelFiles:
    """An image's label file lies where the last `images` in its path is `labels`, or beside it."""

    def __init__(self, root: Path) -> None:
        self._root, self._in_folder = root, cache(self._index)
        self._unused: dict[str, None] = {}

    def of(self, image: str) -> str | None:
        folder, name = os.path.split(image)
        file = self._in_folder(folder).get(composed(os.path.splitext(name)[0]))
        file = file or self._in_folder(folder).get(composed(os.path.splitext(name)[0]).lower())
        self._unused.pop(file or "", None)
        return file

    def unused(self) -> list[str]:
        return [os.path.relpath(file, self._root) for file in self._unused]

    def _index(self, folder: str) -> dict[str, str]:
        own = Path(os.path.normpath(self._root / folder))
        marks = [index for index, part in enumerate(own.parts) if part.lower() == "images"]
        twins = [_on_disk(Path(*own.parts[:index]), "/".join(("labels", *own.parts[index + 1 :]))) for index in marks]
        place = next(filter(None, reversed(twins)), own)
        names = [each.name for each in entries(place) if each.name.lower().endswith(".txt")]
        files = {composed(name[:-4]): f"{place}/{name}" for name in names if name.lower() not in NAME_FILES}
        self._unused |= dict.fromkeys(files.values() if place != own else ())
        return {stem.lower(): file for stem, file in files.items()} | files


def _holds_labels(folder: Path, beside_images: bool = True) -> bool:
    found = entries(folder)
    stems = {os.path.splitext(each.name)[0] for each in found if is_image(each.name)}
    texts = [
        each.path
        for each in found
        if each.name.lower().endswith(".txt") and (not beside_images or each.name[:-4] in stems)
    ]
    return any(_NUMBERS.match(Path(file).read_bytes()[:200].decode("utf-8-sig", "ignore")) for file in texts[:200])


def _read_objects(file: str, image: int, size: tuple[int, int], data: YoloSet) -> list[ObjectRecord]:
    objects: list[ObjectRecord] = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        spaced = line.split()
        # Between spaces a comma is a decimal one, unless it ends a number.
        separator = ";" if ";" in line else "," if len(spaced) < 5 or spaced[0].endswith(",") else None
        words = [word for each in line.split(separator) if (word := each.strip().replace(",", "."))]
        if not words or words[0].startswith("#") or (not objects and not any(map(str.isdigit, line))):  # a header
            continue
        objects.append(_object(words, image, size, data, f"{file}, line {number}"))
    return objects


def _object(words: list[str], image: int, size: tuple[int, int], data: YoloSet, where: str) -> ObjectRecord:
    label, (width, height) = whole_number(words[0]), size
    try:
        values = list(map(float, words[1:5] if data.keypoints else words[1:]))
    except ValueError:
        values = []
    values = values[:-1] if len(values) % 2 else values  # a model's prediction ends with its confidence
    if label is None or len(values) < 4:
        raise UserError(f"{where}: {' '.join(words)[:200]!r} should be a class's number, then a box or a polygon.")
    if data.names is None:
        check_classes(label, where)
    elif label >= len(data.names):
        raise UserError(f"{where}: the class is {label}, but {data.path} names only 0 to {len(data.names) - 1}.")
    if not all(-0.5 <= value <= 1.5 for value in values):
        raise UserError(f"{where}: YOLO's numbers are fractions of the image's size, from 0 to 1, not pixels.")
    xs, ys = [value * width for value in values[::2]], [value * height for value in values[1::2]]
    if len(values) == 4:
        return ObjectRecord(image, label, checked_box(xs[0] - xs[1] / 2, ys[0] - ys[1] / 2, xs[1], ys[1], where))
    box = checked_box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys), where)
    polygon = [round(value, 2) for point in zip(xs, ys, strict=True) for value in point]
    return ObjectRecord(image, label, box, segmentation=msgspec.Raw(msgspec.json.encode([polygon])))
