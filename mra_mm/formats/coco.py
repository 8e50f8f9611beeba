"""COCO and LVIS annotation files, as the data sets and as labelling tools write them."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from mra_mm.errors import UserError
from mra_mm.limits import MAX_CLASSES

from .column_cache import Columns
from .json_files import decode_json
from .names import loose_name
from .records import NO_SEGMENTATION, Category, ImageRecord, ObjectRecord, to_columns
from .segmentations import decode_segmentation

Measure = Callable[[list[str]], list[tuple[int, int]]]


class _File(msgspec.Struct):
    images: list[ImageRecord]
    categories: Annotated[list[Category], msgspec.Meta(max_length=MAX_CLASSES)]
    annotations: list[ObjectRecord] = []  # test sets have none


def parse_annotations(data: bytes, path: str, measure: Measure | None = None) -> Columns:
    """Check a file's content and return the columns that `Annotations` documents.

    `measure` returns the width and height of the named images, for those whose records lack them.
    """
    file = decode_json(data, _File, path, "Mend it: the file must follow the COCO or LVIS annotation format.")
    images, categories = _without_repeats(file.images), _without_repeats(file.categories)
    for image in images:
        # LVIS v1 has only the URL, whose last folder says whether the image lies in train2017 or val2017.
        image.file_name = (image.file_name or "/".join((image.coco_url or "").split("/")[-2:])).replace("\\", "/")
    _fill_sizes(images, path, measure)
    columns = to_columns(images, categories, file.annotations, path, _unmark_painted_masks(file.annotations, path))
    _refuse_corners(columns, path)
    _refuse_fractional_polygons(file.annotations, path)
    return columns | dict(placeholders=_placeholders(categories, columns))


def _without_repeats(records: list[Any]) -> list[Any]:
    """Merged files list a record twice. Two different records with one id are refused later."""
    first: dict[Any, Any] = {}
    return [each for each in records if (own := first.setdefault(each.id, each)) is each or own != each]


def _fill_sizes(images: list[ImageRecord], path: str, measure: Measure | None) -> None:
    """Label Studio and VIA leave out the size of an image that was never opened."""
    if not (rows := [row for row, each in enumerate(images) if min(each.width or 0, each.height or 0) < 1]):
        return
    problem = f"{path}: images[{rows[0]}].width or height is missing"
    if measure is None:
        raise UserError(f"{problem}. Add it.")
    try:
        sizes = measure([images[row].file_name or "" for row in rows])
    except UserError as error:
        raise UserError(f"{problem}, and the image cannot be measured. {error}") from None
    for row, size in zip(rows, sizes, strict=True):
        images[row].width, images[row].height = size


def _unmark_painted_masks(objects: list[ObjectRecord], path: str) -> list[str]:
    """CVAT sets `iscrowd` on each mask that was painted with a brush, only because it is an RLE.

    Its files give each object `attributes`. Without that mark, real crowds are told by being few, or by lying beside
    single objects of their class.
    """
    crowds = [each for each in objects if each.iscrowd]
    if not crowds or any(bool(each.iscrowd) != bytes(each.segmentation).startswith(b"{") for each in objects):
        return []
    singles = {(each.image_id, each.category_id) for each in objects if not each.iscrowd}
    alone = sum((each.image_id, each.category_id) not in singles for each in crowds)
    many = len(crowds) > 2 and (
        2 * len(crowds) > len(objects) or (4 * alone >= len(objects) and 2 * alone > len(crowds))
    )
    if not (many or all(each.attributes != NO_SEGMENTATION for each in crowds)):
        return []
    for each in crowds:
        each.iscrowd = False
    return [f"{len(crowds):,} masks of {path} are marked as crowds, as CVAT marks painted ones. They count as objects."]


def _refuse_corners(columns: Columns, path: str) -> None:
    """Boxes are corners if nearly all could be, and the images' sizes, their areas or their masks say that they are."""
    x, y, third, fourth = columns["boxes"].T
    widths, heights = (columns[key].repeat(np.diff(columns["bounds"])) for key in ("widths", "heights"))
    could_be = (third > x) & (fourth > y) & (third <= widths + 1) & (fourth <= heights + 1) & (third > 1)
    if not len(x) or could_be.mean() < 0.95:
        return
    outside = (x + third > 1.05 * widths + 1) | (y + fourth > 1.05 * heights + 1)
    corner_areas = (third - x) * (fourth - y)
    by_area = np.isclose(columns["areas"], corner_areas, rtol=0.01) & (third * fourth > 1.1 * corner_areas)
    by_mask = [_mask_ends_at_corner(columns, row) for row in np.flatnonzero(columns["has_mask"])[:20]]
    if outside.sum() > max(2, len(x) / 10) or (by_area.mean() > 0.9 and not by_mask) or 2 * sum(by_mask) > len(by_mask):
        row = int(np.argmax(could_be & (outside | by_area)))
        raise UserError(
            f"{path}: the boxes look like corners, [x1, y1, x2, y2], such as {columns['boxes'][row].tolist()}. "
            "A bbox is [x, y, width, height]. Subtract the first two numbers from the last two."
        )


def _mask_ends_at_corner(columns: Columns, row: int) -> bool:
    start, stop = columns["segmentation_bounds"][row : row + 2]
    if isinstance(polygons := decode_segmentation(columns["segmentation_json"][start:stop].data), dict):
        return False
    box, end = columns["boxes"][row], np.concatenate(polygons).reshape(-1, 2).max(0)
    return bool(np.abs(end - box[2:]).max() <= 1 < np.abs(end - box[:2] - box[2:]).max() - 1)


def _refuse_fractional_polygons(objects: Sequence[ObjectRecord], path: str) -> None:
    first = None
    for row, each in enumerate(objects):
        if isinstance(polygons := decode_segmentation(each.segmentation), list) and polygons:
            if (largest := max(map(max, polygons))) > 1.5:
                return
            first = row if first is None and largest > 0 else first
    if first is not None:
        raise UserError(
            f"{path}: the polygons are fractions of the image, as in annotations[{first}].segmentation. "
            "Multiply them by the image's width and height: COCO's are in pixels."
        )


def _placeholders(categories: list[Category], columns: Columns) -> np.ndarray:
    """Mark the labels (C,) that no object has and that are no class: Roboflow's root of all, labelme's background."""
    parents = {each.supercategory for each in categories if each.supercategory not in ("none", "", None)}
    marks = [
        loose_name(str(each.name)) == "background"
        or (each.name in parents and each.supercategory in ("none", "", None))
        for each in categories
    ]
    by_label = np.array(marks)[np.argsort(columns["category_ids_in_file_order"])]
    unused = np.bincount(columns["labels"], minlength=len(categories)) == 0
    return by_label & unused & (len(columns["labels"]) > 0)
