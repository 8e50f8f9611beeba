"""COCO's three kinds of record, into which every detection format is read, and their checked form as columns."""

import json
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from hotcoco import mask as rle_ops

from mra_mm.errors import UserError
from mra_mm.limits import MAX_IMAGE_SIDE, check_classes
from mra_mm.ops.ranges import bounds_of, group_by

from .column_cache import Columns
from .ids import Id, Ids
from .json_files import describe
from .names import listed
from .segmentations import MAX_COORDINATE, Coordinate, checked_area, decode_segmentation, to_rle

Side = Annotated[int, msgspec.Meta(le=MAX_IMAGE_SIDE)] | None
FileName = Annotated[str, msgspec.Meta(max_length=1024)]
Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None
NO_SEGMENTATION = msgspec.Raw(b"null")
NOT_SCORED_AREA = 1e11  # outside every range of areas, so that the object is neither found nor missed


class Category(msgspec.Struct):
    id: Id
    name: str | int
    frequency: Literal["r", "c", "f"] | None = None
    supercategory: str | int | None = None


class ImageRecord(msgspec.Struct, gc=False):
    id: Id
    width: Side = None
    height: Side = None
    file_name: FileName | None = None
    coco_url: FileName | None = None
    neg_category_ids: list[Id] | None = None
    not_exhaustive_category_ids: list[Id] | None = None


class ObjectRecord(msgspec.Struct, gc=False):
    """Its own `id` is never read: nothing refers to it, and real files repeat it. None in a box is not finite."""

    image_id: Id
    category_id: Id
    bbox: tuple[Coordinate | None, ...] | None = None
    area: Annotated[float, msgspec.Meta(ge=-1e10, le=1e10)] | None = None
    iscrowd: Flag = False
    ignore: Flag = False
    # Kept as text: exact, and a fraction of the memory that Python floats would take.
    segmentation: msgspec.Raw = NO_SEGMENTATION
    attributes: msgspec.Raw = NO_SEGMENTATION


def to_columns(
    images: list[ImageRecord],
    categories: list[Category],
    objects: list[ObjectRecord],
    path: str,
    notes: Sequence[str] = (),
) -> Columns:
    """Return the columns that `Annotations` documents. `notes` say what the reader left out or changed."""
    image_ids = Ids.of(images, "images", path)
    in_file_order = Ids.of(categories, "categories", path)
    check_classes(len(categories), path)
    categories = [categories[row] for row in np.argsort(in_file_order.numbers).tolist()]
    category_ids = Ids.of(categories, "categories", path)
    columns = _image_columns(images, category_ids, path)
    owners, labels = (
        image_ids.references(objects, "image_id", path),
        category_ids.references(objects, "category_id", path),
    )
    objects_columns, left_out = _object_columns(objects, owners, labels, columns, path)
    left = [f"annotations[{row}] of {images[owners[row]].file_name}" for row in left_out]
    texts = dict(
        names=[str(category.name) for category in categories],
        image_ids=image_ids.texts,
        category_ids=category_ids.texts,
        notes=[*notes, *listed(f"Objects of {path} whose box is not finite, which are left out", left)],
    )
    return {
        **columns,
        **objects_columns,
        "image_ids": image_ids.numbers,
        "category_ids": category_ids.numbers,
        "category_ids_in_file_order": in_file_order.numbers,
        "frequencies": np.array([category.frequency or "" for category in categories], "U1"),
        "placeholders": np.zeros(len(categories), bool),
        "texts_json": np.frombuffer(json.dumps(texts).encode(), np.uint8),
    }


def column(records: Sequence[Any], field: str, dtype: Any) -> np.ndarray:
    """Collect one field of all records. None becomes NaN or False."""
    return np.array(list(map(attrgetter(field), records)), dtype)


def mask_problem(error: ValueError, record: str) -> str:
    """Describe what is wrong with a record's segmentation, and the cure."""
    record += ".segmentation"
    problem = describe(error, record) if isinstance(error, msgspec.ValidationError) else f"{record}: {error}"
    return f"{problem}. It must be polygons [[x, y, x, y, ...], ...] or an RLE of the whole image."


def checked_box(x: float, y: float, width: float, height: float, where: str) -> tuple[float, ...]:
    """For a reader of text: round away the error of fractions, and refuse what a JSON file's schema would."""
    if not all(abs(value) <= MAX_COORDINATE for value in (x, y, width, height)):
        raise UserError(f"{where}: a box's numbers are finite and within ±{MAX_COORDINATE:,}. Correct or remove it.")
    return round(x, 2), round(y, 2), round(width, 2), round(height, 2)


def _image_columns(images: list[ImageRecord], category_ids: Ids, path: str) -> Columns:
    for image in images:
        if max(image.width or 0, image.height or 0) > MAX_IMAGE_SIDE:
            raise UserError(
                f"{path}: {image.file_name} has a side of over {MAX_IMAGE_SIDE} pixels, which is the limit."
            )
    columns = {
        "heights": column(images, "height", np.int64),
        "widths": column(images, "width", np.int64),
        "file_names": np.array([(image.file_name or "").encode(errors="surrogateescape") for image in images]),
        "federated": np.array([any(image.neg_category_ids is not None for image in images)]),
    }
    for name, field in (("negative", "neg_category_ids"), ("not_exhaustive", "not_exhaustive_category_ids")):
        lists = [getattr(image, field) or () for image in images]
        labels, bounds = category_ids.find(list(chain.from_iterable(lists))), bounds_of([len(each) for each in lists])
        # A file cut down to fewer classes often keeps these lists whole. An unlisted class cannot affect a score.
        columns[f"{name}_labels"] = labels[labels >= 0]
        columns[f"{name}_bounds"] = bounds_of(labels >= 0)[bounds]
    return columns


def _object_columns(
    objects: list[ObjectRecord], images: np.ndarray, labels: np.ndarray, columns: Columns, path: str
) -> tuple[Columns, list[int]]:
    """Return the objects' columns, grouped by image, and the rows that are left out."""
    has_mask = _complete(objects, columns["heights"][images], columns["widths"][images], path)
    boxes, areas = column(objects, "bbox", np.float64).reshape(-1, 4), column(objects, "area", np.float64)
    areas = np.where(np.isnan(areas), boxes[:, 2] * boxes[:, 3], areas)
    finite = np.isfinite(boxes).all(1)
    order, bounds = group_by(images[finite], len(columns["heights"]))
    order = np.flatnonzero(finite)[order]
    texts = [objects[row].segmentation for row in order.tolist()]
    found = {
        "bounds": bounds,
        "labels": labels[order],
        "boxes": boxes[order],
        "areas": areas[order],
        "crowd": column(objects, "iscrowd", bool)[order],
        "ignore": column(objects, "ignore", bool)[order],
        "has_mask": has_mask[order],
        "segmentation_json": np.frombuffer(b"".join(texts), np.uint8),
        "segmentation_bounds": bounds_of([len(text) for text in texts]),
    }
    return found, np.flatnonzero(~finite).tolist()


def _complete(objects: list[ObjectRecord], heights: np.ndarray, widths: np.ndarray, path: str) -> np.ndarray:
    """Check every segmentation, and take a missing area or box from it. Return which objects have a mask."""
    has_mask = []
    for row, (each, height, width) in enumerate(zip(objects, heights.tolist(), widths.tolist(), strict=True)):
        try:
            mask = decode_segmentation(each.segmentation)
            if isinstance(mask, dict) or (mask and (each.area is None or not each.bbox)):
                area = checked_area(rle := to_rle(mask, height, width), height, width)
                each.area = area if each.area is None else each.area
                each.bbox = each.bbox or tuple(rle_ops.toBbox(rle))
        except ValueError as error:
            if each.bbox and None in each.bbox:  # it is left out anyway
                each.segmentation, mask = NO_SEGMENTATION, None
            else:
                raise UserError(f"{path}: {mask_problem(error, f'annotations[{row}]')}") from None
        if not each.bbox or len(each.bbox) != 4:
            raise UserError(f"{path}: annotations[{row}].bbox should have length 4: [x, y, width, height].")
        has_mask.append(bool(mask))
    return np.array(has_mask, bool)
