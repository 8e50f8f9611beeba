"""iNaturalist's JSON: COCO's lists, in which an annotation gives a whole image its class."""

import mmap
import os
from collections import Counter
from pathlib import Path

import msgspec

from mra_mm.errors import UserError

from .ids import Id, Ids
from .json_files import decode_json, open_json
from .labelled import Labelled
from .names import composed, listed


class _Category(msgspec.Struct):
    id: Id
    name: str | int


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def has_classes_only(path: Path) -> bool:
    """Whether a file has annotations, and not one box or mask."""
    with open_json(path) as file:
        if not os.fstat(file.fileno()).st_size:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            return text.find(b'"category_id"') >= 0 and text.find(b'"bbox"') < 0 and text.find(b'"segmentation"') < 0


def read_inaturalist(path: Path) -> Labelled:
    with open_json(path) as stream:
        file = decode_json(stream.read(), _File, path, "Each annotation needs an image_id and a category_id.")
    images = Ids.of(file.images, "images", path).references(file.annotations, "image_id", path)
    labels = Ids.of(file.categories, "categories", path).references(file.annotations, "category_id", path)
    classes = [composed(str(each.name)) for each in file.categories]
    shared = {name for name, times in Counter(classes).items() if times > 1}
    classes = [
        f"{name} ({each.id})" if name in shared else name for name, each in zip(classes, file.categories, strict=True)
    ]
    label_of: dict[int, int] = {}
    for row, (image, label) in enumerate(zip(images.tolist(), labels.tolist(), strict=True)):
        if label_of.setdefault(image, label) != label:
            raise UserError(
                f"{path}: annotations[{row}] gives {file.images[image].file_name} a second class. An image has one "
                "class, and an object needs a bbox."
            )
    paths = [each.file_name.replace("\\", "/") for each in file.images]
    notes = listed(f"Names that several categories of {path} have, which get their ids added", sorted(shared))
    unlabelled = [name for image, name in enumerate(paths) if image not in label_of]
    notes += listed(f"Images of {path} without a class, which are left out", unlabelled)
    return Labelled(path, [paths[image] for image in label_of], [classes[label] for label in label_of.values()], notes)
