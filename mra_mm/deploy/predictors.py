"""Running a trained model on decoded images, with plain records as the result."""

from itertools import groupby
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import DefaultScope
from pycocotools import mask as coco_mask

from mra_mm.data.groups import LVIS_GROUPS, LVIS_THRESHOLDS, SHOT_GROUPS, SHOT_THRESHOLDS, group_indices

from .trained import Trained

Record = dict[str, Any]


class Predictor:
    """`predict` gives each image a list of records, best first. `key` is that list's name in the results file."""

    key: str
    batch_size: int

    def __init__(self, trained: Trained, device: str, group_names: tuple[str, ...], thresholds: Any) -> None:
        self.trained, self.group_names = trained, group_names
        self.model: Any = trained.model.to(device)
        with DefaultScope.overwrite_default_scope(trained.cfg.default_scope):
            self.pipeline = Compose(trained.steps())
        groups = group_indices(trained.counts.images, thresholds).tolist() if trained.counts else None
        self._classes = [
            dict(label=label, name=name, group=group_names[groups[label]] if groups else None)
            for label, name in enumerate(trained.names)
        ]

    def pack(self, image: np.ndarray) -> dict[str, Any]:
        size = image.shape[:2]
        return self.pipeline(dict(img=image, img_shape=size, ori_shape=size, img_id=0, img_path=""))

    @torch.no_grad()
    def predict(self, packed: list[dict[str, Any]]) -> list[list[Record]]:
        # Padding images to one size would change their scores.
        batches = (list(batch) for _, batch in groupby(packed, lambda item: item["inputs"].shape))
        return [self.records(sample) for batch in batches for sample in self.model.test_step(pseudo_collate(batch))]

    def records(self, sample: Any) -> list[Record]:
        raise NotImplementedError

    def record(self, label: int, score: float) -> Record:
        return dict(self._classes[label], score=float(f"{score:.6g}"))


class ClassPredictor(Predictor):
    key, batch_size = "classes", 16

    def __init__(self, trained: Trained, device: str, top: int) -> None:
        super().__init__(trained, device, SHOT_GROUPS, trained.metric_option("thresholds") or SHOT_THRESHOLDS)
        self.top = min(top, len(trained.names))

    def records(self, sample: Any) -> list[Record]:
        scores, labels = sample.pred_score.topk(self.top)
        return list(map(self.record, labels.tolist(), scores.tolist()))


class DetectionPredictor(Predictor):
    """Boxes are x, y, width and height, and masks are RLE, both as in COCO."""

    key, batch_size = "detections", 1

    def __init__(self, trained: Trained, device: str, min_score: float) -> None:
        super().__init__(trained, device, LVIS_GROUPS, trained.metric_option("group_thresholds") or LVIS_THRESHOLDS)
        self.min_score = min_score
        if roi_head := getattr(self.model, "roi_head", None):  # so that no mask is made only to be dropped
            roi_head.test_cfg.score_thr = min_score

    def pack(self, image: np.ndarray) -> dict[str, Any]:
        packed = super().pack(image)
        packed["data_samples"].set_metainfo(dict(encode_masks=True))  # a photograph's bitmaps would take gigabytes
        return packed

    def records(self, sample: Any) -> list[Record]:
        found, counts, records = sample.pred_instances, self.trained.counts, []
        rows = zip(found.labels.tolist(), found.scores.tolist(), found.bboxes.tolist(), strict=True)
        for index, (label, score, (x0, y0, x1, y1)) in enumerate(rows):
            if score < self.min_score:
                continue
            record = dict(self.record(label, score), category_id=counts.ids[label] if counts else None)
            record["bbox"] = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
            records.append(record | (dict(segmentation=_rle(found.masks[index])) if "masks" in found else {}))
        return sorted(records, key=lambda record: -record["score"])


def _rle(mask: Any) -> Record:
    rle = mask if isinstance(mask, dict) else coco_mask.encode(np.asfortranarray(mask.cpu().numpy(), np.uint8))
    return dict(size=list(rle["size"]), counts=rle["counts"].decode())
