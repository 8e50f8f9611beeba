"""Pascal VOC: an XML file of boxes for each image, and lists of each part's images in `ImageSets/Main`.

hotcoco's reader keeps neither the lists nor the XML files' own names, by which real sets find their images.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.limits import check_file_size

from .annotations import Annotations
from .image_files import ImageFinder, entries, is_image, locate_images, subfolders
from .images import measure_images
from .names import composed, in_label_order, listed
from .records import NOT_SCORED_AREA, Category, ImageRecord, ObjectRecord, checked_box, to_columns
from .roles import role
from .text_files import read_text

XML_FOLDERS = ("annotations", "labels", "xmls", "xml")
IMAGE_FOLDERS = ("jpegimages", "images", "pngimages", "img", "imgs")


class _Object(NamedTuple):
    name: str
    corners: tuple[float, ...]
    difficult: bool


class _Record(NamedTuple):
    file: Path
    file_name: str
    size: tuple[int, int]
    objects: list[_Object]


@dataclass(frozen=True)
class VocSet:
    """Attributes:
    records: Each XML file's content, by its name without the suffix.
    parts: By role, those names. A set without lists has the one key None.
    """

    path: Path
    records: dict[str, _Record]
    parts: dict[str | None, list[str]]
    notes: list[str]


def is_voc_folder(folder: Path) -> bool:
    return any(b"<annotation" in file.read_bytes()[:2000].lower() for file in _xml_files(folder)[:5])


def open_voc(path: Path) -> VocSet:
    root = path.parent if path.name.lower() in XML_FOLDERS else path
    files = tqdm(_xml_files(path), "Reading annotations", delay=2, leave=False)
    records = {composed(file.stem): _read_xml(file) for file in files}
    if not records:
        raise UserError(f"{path} has no XML files of Pascal VOC, neither in it nor in Annotations/.")
    lists = {
        entry.name[:-4].lower(): place / entry.name
        for sets in subfolders(root, "imagesets")
        for place in (sets, *subfolders(sets, "main"))
        for entry in entries(place)
        if entry.name.lower().endswith(".txt") and entry.name[:-4].isalpha() and role(entry.name)
    }
    notes: list[str] = []
    found = {name: ids for name, file in lists.items() if (ids := _listed_ids(file, records, notes))}
    parts: dict[str | None, list[str]] = {role(name): ids for name, ids in found.items() if name != "trainval"}
    if "trainval" in found and "train" not in parts:
        held = set(parts.get("val", ()))
        parts["train"] = [id_ for id_ in found["trainval"] if id_ not in held]
    unlisted = sorted(records.keys() - {id_ for ids in parts.values() for id_ in ids}) if parts else []
    notes += listed(f"XML files of {root} that no part lists, which are left out", unlisted)
    return VocSet(root, records, parts or {None: list(records)}, notes)


def read_voc(data: VocSet, part: str | None, images: Path | None = None) -> Annotations:
    """Objects that are `difficult` are neither trained on nor scored, as in VOC's own protocol."""
    records = [data.records[id_] for id_ in data.parts[part]]
    root = images or next(iter(subfolders(data.path, *IMAGE_FOLDERS)), data.path)
    find = ImageFinder(root).find
    files = [_image_of(each, find) for each in records]
    unsized = [index for index, each in enumerate(records) if min(each.size) < 1]
    measured = measure_images(root, locate_images([files[index] for index in unsized], root, data.path))
    sizes = {index: each.size for index, each in enumerate(records)} | dict(zip(unsized, measured, strict=True))
    every = [each for record in data.records.values() for each in record.objects]
    id_of = {name: id_ for id_, name in enumerate(in_label_order(each.name for each in every), 1)}
    # VOC counts pixels from 1, and includes both edges. A set that has a 0 gives corners from 0.
    shift = 0 if any(min(each.corners[:2]) < 1 for each in every) else 1
    objects = []
    for index, record in enumerate(records):
        for name, (x1, y1, x2, y2), difficult in record.objects:
            box = checked_box(x1 - shift, y1 - shift, x2 - x1 + shift, y2 - y1 + shift, str(record.file))
            objects.append(
                ObjectRecord(index, id_of[name], box, NOT_SCORED_AREA if difficult else None, ignore=difficult)
            )
    notes = []
    if part is None:
        strays = sorted({entry.name for entry in entries(root) if is_image(entry.name)} - set(files))
        notes = listed(f"Images in {root} without an XML file, which are left out", strays)
    listed_images = [ImageRecord(index, *sizes[index], name) for index, name in enumerate(files)]
    categories = [Category(id_, name) for name, id_ in id_of.items()]
    if not categories:
        raise UserError(f"The XML files of {data.path} hold no object.")
    return Annotations(str(data.path), to_columns(listed_images, categories, objects, str(data.path), notes), root=root)


def _image_of(record: _Record, find: Callable[[str], str | None]) -> str:
    """The XML file's own name comes first, because `filename` is often left over from before a renaming."""
    found = filter(None, map(find, (record.file.stem, record.file_name)))
    return next(filter(is_image, found), record.file_name or record.file.stem)


def _xml_files(folder: Path) -> list[Path]:
    for place in (*subfolders(folder, *XML_FOLDERS), folder):
        if files := [place / entry.name for entry in entries(place) if entry.name.lower().endswith(".xml")]:
            return files
    return []


def _listed_ids(file: Path, records: dict[str, _Record], notes: list[str]) -> list[str]:
    lines = [composed(line.strip(' \t,;"')).replace("\\", "/") for line in read_text(file).split("\n")]
    ids, unknown = [], []
    for number, line in enumerate(lines, 1):
        names = (line, os.path.basename(line), os.path.splitext(os.path.basename(line))[0], *line.split()[:1])
        if own := next((name for name in names if name in records), None):
            ids.append(own)
        elif line:
            unknown.append(f"line {number}: {line[:100]}")
    notes += listed(f"Lines of {file} that name no XML file, which are left out", unknown)
    return list(dict.fromkeys(ids))


def _read_xml(file: Path) -> _Record:
    check_file_size(file)
    content = file.read_bytes().lstrip()
    if b"<!ENTITY" in content:  # a few lines of them can expand to gigabytes
        raise UserError(f"{file} declares XML entities, which no annotation needs. Remove them.")
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"{file} is not valid XML ({error}). Export it again, as UTF-8.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise UserError(f"{file} is not Pascal VOC: it starts with <{root.tag}>, not <annotation>. Export VOC or COCO.")
    width, height = (int(_number(root, f"size/{side}") or 0) for side in ("width", "height"))
    objects = []
    for number, element in enumerate(root.findall("object"), 1):
        name = composed((element.findtext("name") or "").strip())
        corners = [_number(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not name or None in corners:
            raise UserError(f"{file}: object {number} needs a <name>, and a <bndbox> of four numbers.")
        difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
        objects.append(_Object(name, tuple(each or 0 for each in corners), difficult))
    file_name = os.path.basename((root.findtext("filename") or "").strip().replace("\\", "/"))
    return _Record(file, file_name, (width, height), objects)


def _number(parent: ElementTree.Element, path: str) -> float | None:
    try:
        value = float((parent.findtext(path) or "").replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
