"""A detector's outputs as records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from mra_mm.engine.predictor import Predictor, Record, Wanted

THINNEST = 64  # the long side over the short one


class DetectionPredictor(Predictor):
    """Boxes are x, y, width and height, and masks are RLE, both as in COCO."""

    key, batch_size = "detections", 1

    def predict(self, images: Sequence[np.ndarray], wanted: Wanted) -> list[list[Record]]:
        if roi_head := getattr(self.model, "roi_head", None):  # so that no mask is made only to be dropped
            roi_head.test_cfg.score_thr = wanted.min_score
        return super().predict(images, wanted)

    def pack(self, image: np.ndarray) -> Record:
        height, width = image.shape[:2]
        # Scaled to fit the model, a thinner strip would have no pixel left.
        down, across = -(-width // (THINNEST * height)), -(-height // (THINNEST * width))
        packed = super().pack(image if down == across else image.repeat(down, 0).repeat(across, 1))
        if down != across:
            x, y = packed["data_samples"].get("scale_factor", (1, 1))
            packed["data_samples"].set_metainfo(dict(ori_shape=(height, width), scale_factor=(x * across, y * down)))
        packed["data_samples"].set_metainfo(dict(encode_masks=True))  # a photograph's bitmaps would take gigabytes
        return packed

    def records(self, sample: Any, wanted: Wanted) -> list[Record]:
        found, ids, records = sample.pred_instances, self.category_ids, []
        rows = zip(found.labels.tolist(), found.scores.tolist(), found.bboxes.tolist(), strict=True)
        for index, (label, score, (x0, y0, x1, y1)) in enumerate(rows):
            if not wanted.keeps(label, score):
                continue
            record = dict(self.record(label, score), category_id=ids[label] if ids else None)
            record["bbox"] = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
            records.append(record | (dict(segmentation=_rle(found.masks[index])) if "masks" in found else {}))
        return sorted(records, key=lambda record: -record["score"])


def _rle(mask: Any) -> Record:
    rle = mask if isinstance(mask, dict) else coco_mask.encode(np.asfortranarray(mask.cpu().numpy(), np.uint8))
    return dict(size=list(rle["size"]), counts=rle["counts"].decode())
