"""A detector's mistakes by kind, and the AP50 that each costs, after TIDE (Bolya et al. 2020, arXiv 2008.08115)."""

import numpy as np

from .precision_curves import average_precisions, running_sums
from .samples import MISTAKE

KINDS = ("wrong_class", "badly_placed", "wrong_and_badly_placed", "duplicate", "background", "missed")
WRONG_CLASS, BADLY_PLACED, BOTH, DUPLICATE, BACKGROUND, MISSED = range(len(KINDS))
ON_IT, NEAR_IT = 0.5, 0.1  # IoUs
# A `MISTAKE`, with the class that it was detected as, the object that mending it would find, or -1, and whether it
# lowers that class's precision.
FAULT = np.dtype([*MISTAKE.descr, ("object", "i4"), ("claimed", "i4"), ("is_scored", "?")])


def faults(objects: np.ndarray, detections: np.ndarray) -> np.ndarray:
    """Return the `FAULT` of each false detection, and of each object that no detection is about."""
    false = detections[(detections["matches"][:, 0] & 1 == 0) & ~detections["spared"][:, 0]]
    own, other = false["own_iou"], false["other_iou"]
    tests = (own >= NEAR_IT) & (own <= ON_IT), other >= ON_IT, own > ON_IT, np.maximum(own, other) <= NEAR_IT
    kinds = np.select(tests, (BADLY_PLACED, WRONG_CLASS, DUPLICATE, BACKGROUND), BOTH)
    about = np.select([kinds == WRONG_CLASS, kinds == BADLY_PLACED], [false["other"], false["own"]], -1)
    scored = _rows(
        false, kind=kinds, object=about, claimed=false["label"], score=false["score"], other=-1, is_scored=True
    )
    wrong = kinds == WRONG_CLASS
    scored["label"][wrong], scored["other"][wrong] = objects["label"][about[wrong]], false["label"][wrong]

    lost = objects["counts"][:, 0] & ~_among(detections["found"], len(objects))
    scored["object"][~np.append(lost, False)[about]] = -1
    taken = np.flatnonzero(lost & ~_among(about[wrong], len(objects)) & (objects["rival"] >= 0))
    rivals = objects[taken]
    unscored = _rows(rivals, kind=WRONG_CLASS, object=taken, other=rivals["rival"], score=rivals["rival_score"])
    missed = objects[lost & ~_among(about, len(objects)) & ~_among(taken, len(objects))]
    return np.concatenate([scored, unscored, _rows(missed, kind=MISSED, object=-1, other=-1)])


def _rows(source: np.ndarray, **columns: object) -> np.ndarray:
    rows = np.zeros(len(source), FAULT)
    for name, values in ({key: source[key] for key in ("image", "label", "box")} | columns).items():
        rows[name] = values
    return rows


def _among(rows: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(rows[rows >= 0], minlength=size) > 0


def costs(objects: np.ndarray, detections: np.ndarray, classes: int) -> np.ndarray:
    """Return the (kinds, classes) gains in AP50 from mending one kind alone.

    A false detection is dropped, unless it is the best one about a lost object, which it then finds. A missed object
    is left out, so a class whose objects were all missed has no gain: NaN, as for a class without objects.
    """
    every, right = faults(objects, detections), detections[detections["found"] >= 0]
    order = np.lexsort((-every["score"], every["object"]))
    mends = np.zeros(len(every), bool)
    mends[order[np.diff(every["object"][order], prepend=-1) != 0]] = True
    # Each row that any kind's curves can have, sorted once.
    false, mended = every[every["is_scored"]], every[mends]
    labels = np.concatenate([right["label"], false["claimed"], mended["label"]])
    order = np.lexsort((-np.concatenate([right["score"].astype("f4"), false["score"], mended["score"]]), labels))
    parts = np.repeat([0, 1, 2], [len(right), len(false), len(mended)])[order]
    kinds, labels = np.concatenate([np.full(len(right), -1), false["kind"], mended["kind"]])[order], labels[order]
    firsts, wanted = np.searchsorted(labels, labels), np.bincount(objects["label"], objects["counts"][:, 0], classes)

    def ap50(kind: int | None) -> np.ndarray:
        finds = (parts == 0) | ((parts == 2) & (kinds == kind))
        found, given = (
            running_sums(each.astype(int), firsts)[finds] for each in (finds, finds | ((parts == 1) & (kinds != kind)))
        )
        left = wanted - (kind == MISSED) * np.bincount(every["label"], every["kind"] == MISSED, classes)
        return np.where(left > 0, average_precisions(labels[finds], found, given, left), np.nan)

    return np.array([*map(ap50, range(len(KINDS)))]) - ap50(None)
