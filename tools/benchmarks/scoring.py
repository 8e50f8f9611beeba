"""Scoring LVIS val's 19,809 images × 300 boxes and masks: LVISGroupMetric beside mmdet's LVISMetric.

Both take the same bool masks. Stock does not fit in memory on the whole set, so the ratio is taken on a part.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from generated_lvis import VARIANTS, GeneratedLvis
from harness import Cost, in_new_process, report
from pycocotools import mask as coco_mask

import mra_mm.detection  # noqa: F401
from mra_mm.evaluation.analysis_text import analyse

from mmdet.registry import METRICS  # isort: skip

DETECTIONS = 300


def predictions(data: GeneratedLvis, scored: int) -> Iterator[dict[str, Any]]:
    """Yield each image's detections: near misses of its instances, and about ``scored`` of classes that LVIS scores."""
    rng = np.random.default_rng(2)
    masks = torch.empty(len(data.outlines), *data.size, dtype=torch.bool)
    for mask, outline in zip(masks.numpy(), data.outlines, strict=True):
        mask[:] = coco_mask.decode(coco_mask.frPyObjects([outline.ravel().tolist()], *data.size)[0])
    boxes = torch.tensor(np.array([[*each.min(axis=0), *each.max(axis=0)] for each in data.outlines])).float()
    for index, first in enumerate(data.first_shape):
        labels, scores = rng.integers(0, data.classes, DETECTIONS), rng.random(DETECTIONS) ** 4
        hits = ((data.shapes[index] ^ rng.integers(0, VARIANTS)) - first).clip(0, DETECTIONS - 1)[:scored]
        labels[rng.permutation(DETECTIONS)[: scored - len(hits)]] = rng.choice(data.labels[index], scored - len(hits))
        labels[hits], scores[hits] = data.labels[index][:scored], rng.random(len(hits)) ** 0.5
        window = slice(first, first + DETECTIONS)
        instances = dict(labels=torch.tensor(labels), scores=torch.tensor(scores).float())
        instances |= dict(bboxes=boxes[window], masks=masks[window])
        yield dict(img_id=index + 1, ori_shape=data.size, pred_instances=instances)


def run(kind: str, images: int, args: argparse.Namespace) -> tuple[float, float, float, dict[str, float]]:
    """Return the seconds inside the metric, from opening the file on; those after the last batch; those that
    intervals and errors then take; and the scores."""
    np.float = float  # which lvis-api uses and NumPy has removed
    data = GeneratedLvis(images, args.classes, args.per_image, tuple(args.size))
    with tempfile.TemporaryDirectory() as root, contextlib.redirect_stdout(sys.stderr):
        os.environ["MRA_MM_CACHE"] = f"{root}/cache"
        data.write(Path(root, "val.json"))
        start = time.perf_counter()
        metric = METRICS.build(dict(type=kind, ann_file=f"{root}/val.json", metric=["bbox", "segm"]))
        metric.dataset_meta = dict(classes=[f"class_{label}" for label in range(args.classes)])
        seconds = time.perf_counter() - start
        for sample in predictions(data, args.scored):
            start = time.perf_counter()
            metric.process({}, [sample])
            seconds += time.perf_counter() - start
        start = time.perf_counter()
        scores = metric.evaluate(images)
        at_end = time.perf_counter() - start
    start = time.perf_counter()
    if images == args.images and kind == "LVISGroupMetric":
        analyse(metric.samples, str, True, True, metric.samples.choose_point())
    return seconds + at_end, at_end, time.perf_counter() - start, scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=19_809, help="for ours alone; 0 skips it")
    parser.add_argument("--stock-images", type=int, default=1981, help="for both; 0 skips it")
    parser.add_argument("--classes", type=int, default=1203)
    parser.add_argument("--per-image", type=float, default=12.4, help="mean number of instances")
    parser.add_argument("--size", type=int, nargs=2, default=(480, 640), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--scored", type=int, default=40, help="detections an image whose class is annotated in it")
    args = parser.parse_args()
    if args.stock_images:
        (ours, *_, scores), our_peak = in_new_process(run, "LVISGroupMetric", args.stock_images, args)
        (stock, *_, expected), stock_peak = in_new_process(run, "LVISMetric", args.stock_images, args)
        # Stock rounds to three digits, and sorts masks into sizes by their boxes.
        keys = [key for key in scores if not key.endswith(("segm_APs", "segm_APm", "segm_APl"))]
        if wrong := [key for key in keys if abs(scores[key] - expected[key]) > 5.01e-4]:
            sys.exit(f"The scores differ: {[(key, scores[key], expected[key]) for key in wrong]}")
        report([(f"{args.stock_images} images", Cost(stock, stock_peak), Cost(ours, our_peak))])
    if args.images:
        (seconds, at_end, more, _), peak = in_new_process(run, "LVISGroupMetric", args.images, args)
        print(
            f"Ours on {args.images} images: {seconds:.1f} s, {at_end:.1f} s of it after the last batch, {peak:.0f} MB"
        )
        print(f"With intervals and errors: {seconds + more:.1f} s, {1 + more / seconds:.2f} times as long")


if __name__ == "__main__":
    main()
