"""The `predictions.json` that `predict` writes, as a list of results."""

import msgspec

from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.class_matching import match_classes
from mra_mm.formats.json_files import describe
from mra_mm.formats.names import listed
from mra_mm.formats.records import NO_SEGMENTATION

from .result_ids import Notes, image_lookup


class _Found(msgspec.Struct, gc=False):
    name: str
    score: msgspec.Raw
    bbox: msgspec.Raw
    category_id: int | None = None
    segmentation: msgspec.Raw = NO_SEGMENTATION


class _Image(msgspec.Struct):
    image: str
    width: int = 0
    height: int = 0
    detections: list[_Found] | None = None
    error: str | None = None


def is_own_predictions(first: msgspec.Raw) -> bool:
    try:
        record = msgspec.json.decode(first, type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:  # the reader of results names it
        return False
    return "image" in record and "category_id" not in record


def from_own_predictions(
    records: list[msgspec.Raw], annotations: Annotations, path: str, notes: Notes
) -> list[msgspec.Raw]:
    """Images match by file name and classes by name. A class that the annotations lack cannot affect a score."""
    look_up, predicted = image_lookup(annotations), dict[int, _Image]()
    for row, raw in enumerate(records):
        try:
            record = msgspec.json.decode(raw, type=_Image)
        except msgspec.DecodeError as error:
            raise UserError(f"{path}: {describe(error, f'results[{row}]')}. Use what mra-mm predict wrote.") from None
        if record.detections is None and record.error is None:
            raise UserError(f"{path} holds a classifier's predictions. Score that with mra-mm test.")
        if (image := look_up(record.image)) < 0:
            raise UserError(
                f"{path}: {record.image} is not one of the images of {annotations.path}. Predict on those alone."
            )
        if predicted.setdefault(image, record) is not record:
            raise UserError(f"{path}: {predicted[image].image} and {record.image} are one image of {annotations.path}.")
        if record.detections and (record.height, record.width) != (size := annotations.size(image)):
            raise UserError(
                f"{path}: {record.image} was {record.width} x {record.height} pixels, but {annotations.path} says "
                f"{size[1]} x {size[0]}, so the boxes would not line up. Score the model with mra-mm test."
            )
    files = annotations.files
    without = [name for image, name in enumerate(files) if image not in predicted or predicted[image].error]
    notes += listed(f"Images without a prediction in {path}, whose objects count as missed", without)
    classes = sorted(
        {(each.name, each.category_id or 0) for record in predicted.values() for each in record.detections or ()}
    )
    ids = match_classes([name for name, _ in classes], [id_ for _, id_ in classes], annotations) if classes else []
    label_of = {id_: label for label, id_ in enumerate(annotations.category_ids.tolist())}
    own_id = {
        key: annotations.category_keys.own(label_of[id_])
        for key, id_ in zip(classes, ids, strict=True)
        if id_ is not None
    }
    return [
        msgspec.Raw(
            msgspec.json.encode(
                msgspec.structs.asdict(each) | dict(_names(annotations, files, image), category_id=own_id[key])
            )
        )
        for image, record in predicted.items()
        for each in record.detections or ()
        if (key := (each.name, each.category_id or 0)) in own_id
    ]


def _names(annotations: Annotations, files: list[str], image: int) -> dict[str, object]:
    return (
        dict(image_id=annotations.image_keys.own(image)) if annotations.root is None else dict(file_name=files[image])
    )
