"""Random annotation files and detections, and what lvis-api and pycocotools make of them."""

import contextlib
import copy
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from lvis import LVIS, LVISEval
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

KEYS = ("AP", "AP50", "AP75", "APs", "APm", "APl", "APr", "APc", "APf")


def write_json(path, content):
    path.write_text(json.dumps(content))
    return str(path)


def tiny_file():
    """Two images and three classes, with ids out of order and with gaps. Its values are easy to follow by hand."""
    square = [[10, 10, 30, 10, 30, 30, 10, 30]]
    return {
        "images": [
            {"id": 9, "file_name": "a.png", "height": 40, "width": 60},
            {"id": 4, "file_name": "b.png", "height": 60, "width": 40},
        ],
        "categories": [{"id": 7, "name": "cat"}, {"id": 0, "name": "ant"}, {"id": 3, "name": "bee"}],
        "annotations": [
            {"id": id_, "image_id": image, "category_id": category, "bbox": [10, 10, 20, 20], "area": 400}
            | {"segmentation": copy.deepcopy(square), "iscrowd": 0}
            for id_, image, category in [(0, 4, 7), (1, 9, 0), (2, 4, 3)]
        ],
    }


def rle_of(segmentation, height, width):
    """Return any segmentation as a compressed RLE that JSON can hold."""
    if isinstance(segmentation, list):
        segmentation = coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width))
    elif isinstance(segmentation["counts"], list):
        segmentation = coco_mask.frPyObjects(segmentation, height, width)
    counts = segmentation["counts"]
    return {"size": [height, width], "counts": counts if isinstance(counts, str) else counts.decode()}


def random_polygon(rng, height, width):
    count = rng.integers(4, 9)
    angles, radii = np.sort(rng.uniform(0, 2 * np.pi, count)), rng.uniform(0.7, 1, count) * rng.choice([8, 35, 90])
    points = rng.uniform(0, [width, height]) + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points.clip(0, [width, height]).round(1).ravel().tolist()


def box_of(polygons):
    points = np.concatenate(polygons).reshape(-1, 2)
    return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]


def random_file(seed, federated=True, num_images=7, num_classes=6):
    """Ids are shuffled and have gaps; some images are empty; masks are polygons of one or two parts, or RLEs."""
    rng = np.random.default_rng(seed)
    ids = rng.permutation(num_classes * 3)[:num_classes].tolist()
    file = {"info": {}, "images": [], "annotations": []}
    file["categories"] = [{"id": i, "name": f"class {i}", "frequency": "rcf"[rng.integers(3)]} for i in ids]
    for number, image_id in enumerate(rng.permutation(num_images * 3)[:num_images].tolist()):
        height, width = rng.integers(120, 200, 2).tolist()
        image = {"id": image_id, "file_name": f"{image_id}.png", "height": height, "width": width}
        present = rng.choice(ids, rng.integers(0 if number else 1, 7)).tolist()
        if federated:
            image["neg_category_ids"] = [i for i in ids if i not in present and rng.random() < 0.4]
            image["not_exhaustive_category_ids"] = [i for i in sorted(set(present)) if rng.random() < 0.3]
        file["images"].append(image)
        for category_id in present:
            polygons = [random_polygon(rng, height, width) for _ in range(rng.choice([1, 1, 2]))]
            rle = rle_of(polygons, height, width)
            annotation = {"id": len(file["annotations"]) + 1, "image_id": image_id, "category_id": category_id}
            annotation |= {"bbox": box_of(polygons), "area": float(coco_mask.area(rle))}
            annotation["segmentation"] = rle if rng.random() < 0.2 else polygons
            annotation["ignore" if federated else "iscrowd"] = int(rng.random() < 0.15)
            file["annotations"].append(annotation)
    rng.shuffle(file["annotations"])
    return file


def random_detections(file, seed, per_image):
    """Near misses of the truth, wrong classes and empty shapes, with many tied scores. Boxes are exact in float32."""
    rng = np.random.default_rng(seed)
    ids = [category["id"] for category in file["categories"]]
    detections = []
    for image in file["images"]:
        size = image["height"], image["width"]
        truths = [annotation for annotation in file["annotations"] if annotation["image_id"] == image["id"]]
        likely = [truth["category_id"] for truth in truths] + image.get("neg_category_ids", [])
        for _ in range(per_image if rng.random() < 0.8 else rng.integers(3)):
            category_id = int(rng.choice(likely if likely and rng.random() < 0.5 else ids))
            polygons, score = [random_polygon(rng, *size)], rng.integers(1, 15) / 16
            if truths and rng.random() < min(0.6, 3 * len(truths) / per_image):
                truth = truths[rng.integers(len(truths))]
                x, y, w, h = truth["bbox"]
                outline = truth["segmentation"]
                outline = outline if isinstance(outline, list) else [[x, y, x + w, y, x + w, y + h, x, y + h]]
                shift = rng.normal(0, 0.05 * min(w, h))
                polygons = [(np.array(part) + shift).tolist() for part in outline]
                category_id, score = truth["category_id"], score + 1 / 8
            elif rng.random() < 0.05:
                polygons = [[5.0] * 6]
            detection = {"image_id": image["id"], "category_id": category_id, "score": float(score)}
            box = (np.round(np.array(box_of(polygons)) * 8) / 8).tolist()
            detections.append(detection | {"bbox": box, "segmentation": rle_of(polygons, *size)})
    rng.shuffle(detections)
    return detections


def reference(file, detections, iou_type):
    """Return the reference's summary, with None for no value, and its AP for each category id that has one."""
    # Given a box, both references would sort masks by the box's area.
    unused = "bbox" if iou_type == "segm" else "segmentation"
    detections = [{key: value for key, value in each.items() if key != unused} for each in copy.deepcopy(detections)]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        path = write_json(Path(folder, "truth.json"), file)
        if "neg_category_ids" in file["images"][0]:
            evaluation = LVISEval(LVIS(path), detections, iou_type)
            with mock.patch.object(np, "float", float, create=True):  # which lvis-api uses and NumPy has removed
                evaluation.run()
            summary, precision = {key: evaluation.results[key] for key in KEYS}, evaluation.eval["precision"][..., 0]
        else:
            truth = COCO(path)
            evaluation = COCOeval(truth, truth.loadRes(detections), iou_type)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
            summary = dict(zip(KEYS[:6], evaluation.stats, strict=False))
            precision = evaluation.eval["precision"][..., 0, -1]
    ids = sorted(category["id"] for category in file["categories"])
    per_class = {i: ap for i, ap in zip(ids, precision.mean(axis=(0, 1)), strict=True) if ap >= 0}
    return {key: value if value >= 0 else None for key, value in summary.items()}, per_class


def close(expected):
    return pytest.approx(expected, abs=1e-9)
