"""Parsing and checking of COCO and LVIS annotation files, into columns."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.column_cache import Columns
from mra_mm.formats.json_files import decode_json, describe
from mra_mm.formats.segmentations import Coordinate, checked_area, decode_segmentation, to_rle
from mra_mm.limits import MAX_CLASSES, MAX_IMAGE_SIDE

Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_IMAGE_SIDE)]
FileName = Annotated[str, msgspec.Meta(max_length=1024)]
Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None
NO_SEGMENTATION = msgspec.Raw(b"null")


class _Category(msgspec.Struct):
    id: Id
    name: str | int
    frequency: Literal["r", "c", "f"] | None = None


class _Image(msgspec.Struct, gc=False):
    id: Id
    width: Side
    height: Side
    file_name: FileName | None = None
    coco_url: FileName | None = None
    neg_category_ids: list[Id] | None = None
    not_exhaustive_category_ids: list[Id] | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: Box
    id: Id | None = None
    area: Annotated[float, msgspec.Meta(ge=-1e10, le=1e10)] | None = None
    iscrowd: Flag = False
    ignore: Flag = False
    # Kept as text: exact, and a fraction of the memory that Python floats would take.
    segmentation: msgspec.Raw = NO_SEGMENTATION


class _File(msgspec.Struct):
    images: list[_Image]
    categories: Annotated[list[_Category], msgspec.Meta(max_length=MAX_CLASSES)]
    annotations: list[_Annotation] = []  # test sets have none


def parse_annotations(data: bytes, path: str) -> Columns:
    """Check a file's content and return the columns that ``Annotations`` documents."""
    file = decode_json(data, _File, path, "Mend it: the file must follow the COCO or LVIS annotation format.")
    for section in ("images", "categories"):
        if not getattr(file, section):
            raise UserError(f"{path}: the list '{section}' is empty. Export the data set again with its {section}.")
    columns = _category_columns(file.categories, path)
    columns |= _image_columns(file.images, columns["category_ids"], path)
    return columns | _annotation_columns(file.annotations, columns, path)


def column(records: Sequence[Any], field: str, dtype: Any) -> np.ndarray:
    """Collect one field of all records. None becomes NaN or False."""
    return np.array(list(map(attrgetter(field), records)), dtype)


def positions(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the position in ``ids`` (unique, not empty) of each wanted id, or -1."""
    order = np.argsort(ids)
    found = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
    return np.where(ids[found] == wanted, found, -1)


def group_by(keys: np.ndarray, num_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order that sorts ``keys``, and the ``num_keys + 1`` bounds of each key's rows in it."""
    return np.argsort(keys, kind="stable"), _bounds(np.bincount(keys, minlength=num_keys))


def _bounds(lengths: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def _check_unique(ids: Sequence[int | None], section: str, path: str) -> None:
    first: dict[int | None, int] = {}
    for row, id_ in enumerate(ids):
        if first.setdefault(id_, row) != row and id_ is not None:
            raise UserError(
                f"{path}: {section}[{first[id_]}] and {section}[{row}] both have id {id_}. Give each its own id."
            )


def _category_columns(categories: list[_Category], path: str) -> Columns:
    file_order = [category.id for category in categories]
    _check_unique(file_order, "categories", path)
    categories = sorted(categories, key=attrgetter("id"))
    names = msgspec.json.encode([str(category.name) for category in categories])
    return {
        "category_ids": column(categories, "id", np.int64),
        "category_ids_in_file_order": np.array(file_order, np.int64),
        "names_json": np.frombuffer(names, np.uint8),
        "frequencies": np.array([category.frequency or "" for category in categories], "U1"),
    }


def _image_columns(images: list[_Image], category_ids: np.ndarray, path: str) -> Columns:
    _check_unique([image.id for image in images], "images", path)
    columns = {
        "image_ids": column(images, "id", np.int64),
        "heights": column(images, "height", np.int64),
        "widths": column(images, "width", np.int64),
        "file_names": np.array([_file_name(image).encode() for image in images]),
        "federated": np.array([any(image.neg_category_ids is not None for image in images)]),
    }
    for name, field in (("negative", "neg_category_ids"), ("not_exhaustive", "not_exhaustive_category_ids")):
        lists = [getattr(image, field) or () for image in images]
        ids = np.fromiter(chain.from_iterable(lists), np.int64)
        labels, bounds = positions(category_ids, ids), _bounds([len(each) for each in lists])
        # A file cut down to fewer classes often keeps these lists whole. An unlisted class cannot affect a score.
        columns[f"{name}_labels"] = labels[labels >= 0]
        columns[f"{name}_bounds"] = _bounds(labels >= 0)[bounds]
    return columns


def _file_name(image: _Image) -> str:
    if image.file_name:
        return image.file_name.replace("\\", "/")
    # LVIS v1 has only the URL, whose last folder says whether the image lies in train2017 or val2017.
    return "/".join((image.coco_url or "").split("/")[-2:])


def _annotation_columns(annotations: list[_Annotation], columns: Columns, path: str) -> Columns:
    _check_unique([annotation.id for annotation in annotations], "annotations", path)
    images = _references(annotations, "image_id", columns["image_ids"], "images", path)
    labels = _references(annotations, "category_id", columns["category_ids"], "categories", path)
    has_mask, areas = _check_masks(annotations, columns["heights"][images], columns["widths"][images], path)
    order, bounds = group_by(images, len(columns["image_ids"]))
    texts = [annotations[row].segmentation for row in order.tolist()]
    return {
        "bounds": bounds,
        "labels": labels[order],
        "boxes": column(annotations, "bbox", np.float64).reshape(-1, 4)[order],
        "areas": areas[order],
        "crowd": column(annotations, "iscrowd", bool)[order],
        "ignore": column(annotations, "ignore", bool)[order],
        "has_mask": has_mask[order],
        "segmentation_json": np.frombuffer(b"".join(texts), np.uint8),
        "segmentation_bounds": _bounds([len(text) for text in texts]),
    }


def _references(annotations: list[_Annotation], field: str, ids: np.ndarray, section: str, path: str) -> np.ndarray:
    found = positions(ids, column(annotations, field, np.int64))
    if (found < 0).any():
        row = int(found.argmin())
        raise UserError(
            f"{path}: annotations[{row}] has {field} {getattr(annotations[row], field)}, which is not in '{section}'. "
            f"Add it there or remove the annotation ({(found < 0).sum()} such annotations)."
        )
    return found


def _check_masks(
    annotations: list[_Annotation], heights: np.ndarray, widths: np.ndarray, path: str
) -> tuple[np.ndarray, np.ndarray]:
    """Check every segmentation. Return which annotations have a mask, and their areas with missing ones filled in."""
    has_mask, areas = [], []
    for row, (annotation, height, width) in enumerate(zip(annotations, heights.tolist(), widths.tolist(), strict=True)):
        area = annotation.area
        try:
            mask = decode_segmentation(annotation.segmentation)
            if isinstance(mask, dict) or (mask and area is None):
                mask_area = checked_area(to_rle(mask, height, width), height, width)
                area = mask_area if area is None else area
        except ValueError as error:
            raise UserError(f"{path}: {mask_problem(error, f'annotations[{row}]')}") from None
        has_mask.append(bool(mask))
        areas.append(annotation.bbox[2] * annotation.bbox[3] if area is None else area)
    return np.array(has_mask, bool), np.array(areas, np.float64)


def mask_problem(error: ValueError, record: str) -> str:
    """Describe what is wrong with a record's segmentation, and the cure."""
    record += ".segmentation"
    problem = describe(error, record) if isinstance(error, msgspec.ValidationError) else f"{record}: {error}"
    return f"{problem}. It must be polygons [[x, y, x, y, ...], ...] or an RLE of the whole image."
