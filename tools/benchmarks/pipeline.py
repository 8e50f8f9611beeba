"""The detector's training pipeline and mask targets, beside mmdet's transforms with the same augmentation."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from generated_lvis import GeneratedLvis
from harness import Cost, report, side_by_side
from mmengine import Config, ConfigDict, init_default_scope

from mra_mm.detection.datasets import LongTailDetDataset
from mra_mm.detection.models.mask_targets import mask_targets
from mra_mm.longtail.seeding import Draw

from mmdet.structures.mask.mask_target import mask_target_single  # isort: skip

CONFIG = Path(__file__).parents[2] / "configs/_base_/datasets/lvis_v1.py"


def stock_pipeline(lean: bool) -> list[dict[str, Any]]:
    """Stock's nearest transforms, at our probabilities and mean factors. It has no crop around an instance.

    The lean one does less than ours: polygons cannot be zoomed out, and its jitter has no contrast.
    """
    crops = [
        [dict(type="RandomCrop", crop_type="relative", crop_size=(s, s), recompute_bbox=True, allow_negative_crop=True)]
        for s in (1 / 1.25, 1 / 1.5)
    ]
    zoom_out = [] if lean else [dict(type="Expand", ratio_range=(1, 1.5), prob=1)]
    jitter = dict(type="YOLOXHSVRandomAug" if lean else "PhotoMetricDistortion")
    return [
        dict(type="LoadImageFromFile"),
        dict(type="LoadAnnotations", with_mask=True, poly2mask=not lean),
        dict(type="RandomApply", transforms=[jitter], prob=0.5),
        dict(type="RandomChoice", transforms=[*crops, zoom_out, []], prob=[0.2, 0.2, 0.2, 0.4]),
        dict(type="RandomChoiceResize", scales=[(1333, side) for side in range(640, 801, 32)], keep_ratio=True),
        dict(type="RandomFlip", prob=0.5),
        dict(type="PackDetInputs"),
    ]


def generate(root: Path, args: argparse.Namespace) -> tuple[str, str]:
    GeneratedLvis(args.images, per_image=args.per_image, size=tuple(args.size)).write(root / "train.json")
    (root / "train2017").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (args.size[0] // 8, args.size[1] // 8, 3), np.uint8)
    _, jpeg = cv2.imencode(".jpg", cv2.resize(noise, args.size[::-1]))
    for index in range(args.images):
        (root / f"train2017/{index + 1:012d}.jpg").write_bytes(jpeg)
    return str(root / "train.json"), str(root)


def load_all(dataset: Any, count: int) -> None:
    for index in range(count):
        dataset[Draw(index % len(dataset), index)]


def target_cases(dataset: Any, device: str) -> list[tuple[Any, torch.Tensor, torch.Tensor]]:
    """Return masks, 128 RoIs and their instances, for a few images."""
    cases, generator = [], torch.Generator().manual_seed(0)
    for index in range(min(8, len(dataset))):
        if len(truth := dataset[Draw(index, index)]["data_samples"].gt_instances):
            chosen = torch.randint(len(truth), (128,), generator=generator)
            boxes = truth.bboxes.tensor[chosen]
            boxes += 0.08 * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2) * torch.randn(128, 4, generator=generator)
            cases.append((truth.masks, boxes.to(device), chosen.to(device)))
    return cases


def per_item(name: str, works: list[Any], items: int, device: str = "cpu") -> tuple[str, Cost, Cost]:
    stock, ours = (Cost(cost.seconds / items, cost.megabytes) for cost in side_by_side(works, 3, device=device))
    return name, stock, ours


def target_row(name: str, cases: list[Any], device: str) -> tuple[str, Cost, Cost]:
    works = [
        lambda: [mask_target_single(boxes, chosen, masks, ConfigDict(mask_size=28)) for masks, boxes, chosen in cases],
        lambda: [mask_targets(*case, (28, 28)) for case in cases],
    ]
    return per_item(name, works, len(cases), device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, metavar=("ANNOTATIONS", "IMAGES"), help="default: generated")
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--per-image", type=float, default=12.7, help="mean number of generated instances")
    parser.add_argument("--size", type=int, nargs=2, default=(480, 640), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--device", default="cpu", help="of the mask targets")
    args = parser.parse_args()
    init_default_scope("mmdet")
    cv2.setNumThreads(0)  # as in a data loader's worker
    with tempfile.TemporaryDirectory() as root:
        ann_file, folder = args.data or generate(Path(root), args)
        ours, bitmaps, lean = (
            LongTailDetDataset(ann_file=ann_file, data_prefix=dict(img=folder), pipeline=pipeline)
            for pipeline in (Config.fromfile(CONFIG).train_pipeline, stock_pipeline(False), stock_pipeline(True))
        )
        rows = [
            per_item(name, [partial(load_all, each, args.images) for each in (stock, ours)], args.images)
            for name, stock in (("an image, same augmentation", bitmaps), ("an image, stock with less of it", lean))
        ]
        for name, dataset in (("polygons", ours), ("bitmaps", bitmaps)):
            rows.append(target_row(f"128 mask targets, {name}", target_cases(dataset, args.device), args.device))
    report(rows, args.device)


if __name__ == "__main__":
    main()
