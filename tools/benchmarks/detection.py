"""Mask R-CNN R50, ours beside stock mmdet: prediction, the validation loop and a training step.

python tools/benchmarks/detection.py [predict] [validate] [train] [--photos FOLDER] [--device cuda]
"""

import argparse
import copy
import json
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectors import build, copy_weights, make_peaked, read_config, write_lvis
from harness import Cost, in_new_process, report, side_by_side
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.runner import Runner
from pycocotools import mask as coco_mask
from torch import nn

from mra_mm.detection import TASK
from mra_mm.engine import LongTailRunner

Row = tuple[str, Cost, Cost]
STOCK_TRAIN_PIPELINE = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations", with_bbox=True, with_mask=True),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="PackDetInputs"),
]
OUR_TRAIN_PIPELINE = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadInstances", with_mask=True),
    dict(type="RandomView", short_sides=(800,), zoom_in_prob=0, zoom_out_prob=0, crop_prob=0, flip_prob=0),
    dict(type="PackDetInputs"),
]


def loader(cfg: Config, args: argparse.Namespace, **dataset: Any) -> dict[str, Any]:
    own = copy.deepcopy(cfg.val_dataloader)
    own.update(num_workers=args.workers, persistent_workers=args.workers > 0)
    own.dataset.update(data_root=str(args.root), **dataset)
    return own


def model_pair(cfg: Config, args: argparse.Namespace, peaked: bool) -> tuple[nn.Module, nn.Module]:
    stock, ours = build(TASK.stock_config(cfg.model), args.device).eval(), build(cfg.model, args.device).eval()
    if peaked:
        make_peaked(ours, next(iter(Runner.build_dataloader(loader(cfg, args)))))
    copy_weights(ours, stock)
    return stock, ours


@torch.no_grad()
def predict_all(model: nn.Module, batches: list[Any]) -> list[tuple[torch.Tensor, ...]]:
    """Return each image's labels and scores. Like a real loop, it holds one image's masks at a time."""
    results = (model.test_step(copy.deepcopy(batch))[0].pred_instances for batch in batches)
    return [(found.labels, found.scores) for found in results]


def predict_alone(args: argparse.Namespace, stock: bool, weights: Path) -> None:
    MMLogger.get_instance("benchmark", log_level="ERROR")
    cfg = read_config("mask_rcnn_r50", args.classes)
    model = build(TASK.stock_config(cfg.model) if stock else cfg.model, "cpu").eval()
    model.load_state_dict(torch.load(weights))
    predict_all(model, [next(iter(Runner.build_dataloader(loader(cfg, args))))])


def predict(args: argparse.Namespace) -> list[Row]:
    cfg, rows = read_config("mask_rcnn_r50", args.classes), []
    batches = list(Runner.build_dataloader(loader(cfg, args)))
    for scores in args.scores:
        models, found = model_pair(cfg, args, scores == "peaked"), {}
        works = [
            lambda model=model, found=found: found.update({model: predict_all(model, batches)}) for model in models
        ]
        costs = side_by_side(works, args.repeats, args.warmup, args.device)
        pairs = zip(*found.values(), strict=True)
        same = np.mean([(a[0].sort().values == b[0].sort().values).float().mean().item() for a, b in pairs])
        gap = max((a[1] - b[1]).abs().max().item() for a, b in zip(*found.values(), strict=True))
        print(f"predict, {scores}: {same:.1%} of the labels agree, and scores within {gap:.1e}", file=sys.stderr)
        if args.device == "cpu" and args.memory:
            torch.save(models[1].state_dict(), weights := args.root / "weights.pth")
            for cost, stock in zip(costs, (True, False), strict=True):
                cost.megabytes = in_new_process(predict_alone, args, stock, weights)[1]
        rows.append((f"predict an image, {scores}", *(per_item(cost, len(batches)) for cost in costs)))
    return rows


def validate(args: argparse.Namespace) -> list[Row]:
    np.float = float  # lvis-api, which the stock metric calls, still uses this name
    cfg, rows = read_config("mask_rcnn_r50", args.classes), []
    ann_file = str(args.root / "annotations/lvis_v1_val.json")
    metainfo = dict(classes=tuple(map(str, range(1, args.classes + 1))))
    for scores in args.scores:
        models = model_pair(cfg, args, scores == "peaked")
        annotate_with_detections(models[1], Runner.build_dataloader(loader(cfg, args)), Path(ann_file))
        shared = dict(work_dir=str(args.root), val_cfg={}, default_scope="mmdet", log_level="ERROR")
        stock = Runner(
            models[0],
            val_dataloader=loader(cfg, args, type="LVISV1Dataset", metainfo=metainfo),
            val_evaluator=dict(type="LVISMetric", ann_file=ann_file, metric=["bbox", "segm"]),
            **shared,
        )
        ours = LongTailRunner(
            models[1],
            val_dataloader=loader(cfg, args),
            val_evaluator=cfg.val_evaluator,
            custom_hooks=[cfg.default_hooks.scored_only],
            **shared,
        )
        found: dict[Runner, Any] = {}
        works = [lambda runner=runner, found=found: found.update({runner: runner.val()}) for runner in (stock, ours)]
        costs = side_by_side(works, args.repeats, args.warmup, args.device)
        for key in ("lvis/bbox_AP", "lvis/segm_AP"):
            print(
                f"validate, {scores}: {key} {found[stock][key]:.3f} stock, {found[ours][key]:.3f} ours", file=sys.stderr
            )
        rows.append((f"validate an image, {scores}", *(per_item(cost, args.images) for cost in costs)))
    return rows


def annotate_with_detections(model: nn.Module, batches: Any, ann_file: Path) -> None:
    """Make three of each image's detections its truth, so that AP is not 0 and some masks must be computed."""

    data = json.loads(ann_file.read_text())
    data["annotations"] = []
    for image, batch in zip(data["images"], batches, strict=True):
        batch["data_samples"][0].set_metainfo({"encode_masks": True})
        with torch.no_grad():
            found = model.test_step(batch)[0].pred_instances
        # Random weights favour a few classes. LVIS scores about 20 of a trained model's 300 detections.
        sizes = found.labels.bincount()[found.labels]
        for index in (sizes - 7).abs().argsort(stable=True)[:21:7].tolist():
            (x0, y0, x1, y1), rle = found.bboxes[index].tolist(), found.masks[index]
            category = int(found.labels[index]) + 1
            image["neg_category_ids"] = [other for other in image["neg_category_ids"] if other != category]
            data["annotations"].append(
                {
                    "id": len(data["annotations"]) + 1,
                    "image_id": image["id"],
                    "category_id": category,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": max(1.0, float(coco_mask.area(rle))),
                    "segmentation": {**rle, "counts": rle["counts"].decode()},
                }
            )
    ann_file.write_text(json.dumps(data))


def training_step(args: argparse.Namespace, name: str, classes: int, stock: bool = False) -> Callable[[], Any]:
    cfg = read_config(name, classes)
    model = build(TASK.stock_config(cfg.model) if stock else cfg.model, args.device).train()
    dataset = dict(ann_file="annotations/lvis_v1_train.json", test_mode=False)
    own = loader(cfg, args, pipeline=STOCK_TRAIN_PIPELINE if stock else OUR_TRAIN_PIPELINE, **dataset)
    batch = next(iter(Runner.build_dataloader({**own, "batch_size": args.batch})))
    for sample in batch["data_samples"]:
        sample.gt_instances.labels %= classes
    # A rate of 0 does all the optimiser's work, and keeps the weights equal on both sides.
    cfg.optim_wrapper.optimizer.lr = 0.0
    wrapper = build_optim_wrapper(model, {**cfg.optim_wrapper, **({"type": "AmpOptimWrapper"} if args.amp else {})})
    model.roi_head.loss = partial(with_128_positives, model.roi_head.loss)
    return lambda: {key: float(value.detach()) for key, value in model.train_step(batch, wrapper).items()}


def with_128_positives(loss: Callable[..., Any], x: Any, proposals: Any, samples: Any) -> Any:
    """An untrained RPN finds no object. Put 200 proposals near the objects, as a trained one does."""
    for own, sample in zip(proposals, samples, strict=True):
        truth = sample.gt_instances.bboxes
        near = truth[torch.arange(200, device=truth.device) % len(truth)]
        shift = 0.05 * torch.randn_like(near) * (near[:, 2:] - near[:, :2]).repeat(1, 2)
        own.bboxes = torch.cat([near + shift, own.bboxes[200:].float()])
    return loss(x, proposals, samples)


def train(args: argparse.Namespace) -> list[Row]:
    steps = [
        training_step(args, "mask_rcnn_r50_baselinepp", args.classes, stock=True),
        training_step(args, "mask_rcnn_r50_baselinepp", args.classes),
        training_step(args, "mask_rcnn_r50_baselinepp", 80),
        training_step(args, "mask_rcnn_r50_mra", args.classes),
    ]
    stock, ours, few, mra = side_by_side(steps, args.repeats, max(args.warmup, 1), args.device)
    return [
        (f"a training step of {args.batch} image(s){', AMP' * args.amp}", stock, ours),
        ("the same, beside ours with 80 classes", few, ours),
        ("MRA's step, beside our baseline++", ours, mra),
    ]


def per_item(cost: Cost, items: int) -> Cost:
    return Cost(cost.seconds / items, cost.megabytes)


def main() -> None:
    works = {"predict": predict, "validate": validate, "train": train}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=list(works), help=", ".join(works))
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photographs (default: generated images)")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--scores", nargs="+", default=["flat", "peaked"], choices=["flat", "peaked"])
    parser.add_argument("--enlarge", type=float, default=1, help="scale the image files by this")
    parser.add_argument("--amp", action="store_true", help="train both sides in mixed precision")
    parser.add_argument(
        "--memory", action="store_true", help="on the CPU, also predict in fresh processes for their peaks"
    )
    parser.add_argument(
        "--no-tf32", action="store_true", help="convolve in full precision on a GPU, to compare results"
    )
    defaults = {"classes": 1203, "objects": 12, "images": 2, "batch": 2, "repeats": 3, "warmup": 1, "workers": 0}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = not args.no_tf32
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        MMLogger.get_instance("benchmark", log_level="ERROR")
        args.root = Path(folder)
        write_lvis(args.root, args.photos, args.images, args.classes, args.objects, args.enlarge)
        rows = [row for work in args.works for row in works[work](args)]
    report(rows, args.device)


if __name__ == "__main__":
    main()
