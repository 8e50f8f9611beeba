"""Models and inputs for the detector benchmarks: the same weights and the same images for ours and for stock."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from torch import nn

from mra_mm.engine import load_config
from mra_mm.engine.counts_hook import count_users
from mra_mm.longtail.counts import ClassCounts

SCORED_CLASSES = 12  # LVIS annotates or rules out about this many classes an image


def read_config(name: str, classes: int) -> Config:
    cfg = load_config(f"mra_mm::lvis/{name}.py", {"num_classes": classes, "model.backbone.init_cfg": None})
    init_default_scope("mmdet")
    return cfg


def build(cfg: dict[str, Any], device: str) -> nn.Module:
    """Build a detector with random weights and long-tailed counts."""
    torch.manual_seed(0)
    model = MODELS.build(cfg)
    model.init_weights()
    for name, parameter in model.backbone.named_parameters():
        if name.endswith("bn3.weight"):
            nn.init.constant_(parameter, 0.2)  # mmdet starts these at 0, which would switch the blocks off
    classes = model.roi_head.bbox_head.num_classes
    sizes = tuple(np.geomspace(2000, 1, classes).round().astype(int).tolist())
    counts = ClassCounts(tuple(map(str, range(classes))), tuple(range(1, classes + 1)), sizes, sizes, 100_000)
    for user in count_users(model):
        user.set_counts(counts)
    return model.to(device)


def copy_weights(source: nn.Module, target: nn.Module) -> None:
    target.load_state_dict({key: value for key, value in source.state_dict().items() if ".rml." not in key})


@torch.no_grad()
def make_peaked(model: nn.Module, batch: dict[str, Any]) -> None:
    """Rescale a random softmax classifier to score like a trained one: most RoIs background, few classes a RoI."""
    head, seen = model.roi_head.bbox_head, []
    handle = head.fc_cls.register_forward_hook(lambda module, inputs, output: seen.append(output))
    model.eval().test_step(batch)
    handle.remove()
    logits = torch.cat(seen)
    gain = 4 / logits.std(0).mean()
    head.fc_cls.bias.copy_((head.fc_cls.bias - logits.mean(0)) * gain)
    head.fc_cls.weight.mul_(gain)
    head.fc_cls.weight[-1] = 0
    head.fc_cls.bias[-1] = ((logits - logits.mean(0)) * gain).logsumexp(1).quantile(0.9)


def write_lvis(root: Path, photos: Path | None, images: int, classes: int, objects: int, enlarge: float = 1) -> None:
    """Write photographs, or smooth noise, with random polygons, laid out as LVIS v1."""
    rng = np.random.default_rng(0)
    files = sorted(photos.glob("*.jpg")) if photos else []
    (root / "val2017").mkdir(parents=True)
    (root / "annotations").mkdir()
    records, annotations = [], []
    for index in range(images):
        noise = cv2.resize(rng.integers(0, 256, (30, 40, 3), np.uint8), (640, 427), interpolation=cv2.INTER_CUBIC)
        image = cv2.resize(cv2.imread(str(files[index % len(files)])) if files else noise, None, fx=enlarge, fy=enlarge)
        cv2.imwrite(str(root / f"val2017/{index:012d}.jpg"), image)
        height, width = image.shape[:2]
        known = (rng.choice(classes, min(SCORED_CLASSES, classes), replace=False) + 1).tolist()
        records.append(
            {
                "id": index,
                "coco_url": f"http://images.cocodataset.org/val2017/{index:012d}.jpg",
                "height": height,
                "width": width,
                "neg_category_ids": known[3:],
                "not_exhaustive_category_ids": [],
            }
        )
        for _ in range(objects):
            shape = _polygon(rng, width, height)
            annotations.append(
                {"id": len(annotations) + 1, "image_id": index, "category_id": known[rng.integers(3)], **shape}
            )
    categories = [{"id": i, "name": str(i), "frequency": "rcf"[i % 3], "image_count": 1} for i in range(1, classes + 1)]
    text = json.dumps({"images": records, "annotations": annotations, "categories": categories})
    for split in ("train", "val"):
        (root / f"annotations/lvis_v1_{split}.json").write_text(text)


def _polygon(rng: np.random.Generator, width: int, height: int) -> dict[str, Any]:
    radii = np.exp(rng.uniform(np.log(0.03), np.log(0.25))) * rng.uniform(0.7, 1.3, 2) * min(width, height)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii * rng.uniform(0.85, 1, (40, 1))
    points = (points + rng.uniform(radii, [width, height] - radii)).round(2)
    return {
        "bbox": [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()],
        "area": cv2.contourArea(points.astype(np.float32)),
        "segmentation": [points.ravel().tolist()],
    }
