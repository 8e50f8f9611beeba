"""Drawing scenes of coloured shapes, and annotating them in LVIS's federated way."""

import colorsys
import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from mra_mm.longtail.counts import images_per_class
from mra_mm.longtail.groups import LVIS_THRESHOLDS, group_indices

SIZE = 96
CELLS = 2  # objects sit on a jittered 2×2 grid, so that none hides another
OVERSAMPLING = 2


def _ring(corners: int, inner: float = 1.0) -> np.ndarray:
    """Return (corners, 2) points on the unit circle, every second one pulled in to `inner`."""
    angles = 2 * np.pi * np.arange(corners) / corners - np.pi / 2
    return np.stack([np.cos(angles), np.sin(angles)], 1) * np.resize([1.0, inner], corners)[:, None]


# Disc and hexagon, star and spark, and each pair of neighbouring hues look alike.
SHAPES = {
    "disc": _ring(24),
    "hexagon": _ring(6),
    "square": np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 0.8,
    "triangle": _ring(3) + np.array([0, 0.2]),
    "star": _ring(10, 0.55),
    "spark": _ring(8, 0.5),
}
HUES = {"red": 0, "orange": 30, "yellow": 58, "green": 120, "cyan": 180, "blue": 220, "violet": 270, "pink": 315}
CLASSES = list(product(HUES, SHAPES))


def write_scenes(root: Path, train_images: int, val_images: int, imbalance: float, seed: int) -> None:
    """Write `root/annotations/{train,val}.json` and their images. Validation holds all classes about equally."""
    rng = np.random.default_rng(seed)
    shares = rng.permutation(imbalance ** -np.linspace(0, 1, len(CLASSES)))
    train = _split(root, "train", train_images, shares, rng)
    val = _split(root, "val", val_images, np.ones(len(CLASSES)), rng)
    groups = group_indices(_image_counts(train), LVIS_THRESHOLDS)
    (root / "annotations").mkdir(exist_ok=True)
    for name, split in (("train", train), ("val", val)):
        split["categories"] = [
            {"id": label + 1, "name": "_".join(CLASSES[label]), "frequency": "rcf"[groups[label]], "image_count": count}
            for label, count in enumerate(_image_counts(split))
        ]
        (root / "annotations" / f"{name}.json").write_text(json.dumps(split))


def _image_counts(split: dict[str, Any]) -> list[int]:
    images, ids = np.array([(item["image_id"], item["category_id"]) for item in split["annotations"]]).T
    return images_per_class(images, ids - 1, len(CLASSES)).tolist()


def _split(root: Path, name: str, size: int, shares: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    (root / name).mkdir(parents=True, exist_ok=True)
    objects = rng.integers(2, CELLS**2 + 1, size)
    # Dealing from a fixed deck, not drawing, leaves no class without an instance.
    deck = np.repeat(np.arange(len(CLASSES)), np.ceil(shares / shares.sum() * objects.sum()).astype(int))
    hands = np.split(rng.permutation(deck), np.cumsum(objects)[:-1])
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    spare = hands[-1][CELLS**2 :].tolist()  # what rounding up added to the deck
    for image_id, hand in enumerate(hands, 1):
        labels = hand[: CELLS**2].tolist()
        while spare and len(labels) < CELLS**2:
            labels.append(spare.pop())
        picture, outlines = _draw(labels, rng)
        picture.save(root / name / f"{image_id:06d}.png", compress_level=1)
        # An object whose class is already annotated in the image is sometimes left out, and the class says so.
        skipped = [index for index, label in enumerate(labels) if label in labels[:index] and rng.random() < 0.3]
        absent = np.setdiff1d(np.arange(len(CLASSES)), labels)
        images.append(
            {
                "id": image_id,
                "coco_url": f"{name}/{image_id:06d}.png",
                "height": SIZE,
                "width": SIZE,
                "neg_category_ids": sorted((rng.choice(absent, 16, replace=False) + 1).tolist()),
                "not_exhaustive_category_ids": sorted({labels[index] + 1 for index in skipped}),
            }
        )
        for index, (label, outline) in enumerate(zip(labels, outlines, strict=True)):
            if index not in skipped:
                annotations.append(_annotation(len(annotations) + 1, image_id, label, outline))
    return {"images": images, "annotations": annotations}


def _draw(labels: list[int], rng: np.random.Generator) -> tuple[Image.Image, list[np.ndarray]]:
    clouds = (rng.uniform(50, 130) + rng.normal(0, 18, (5, 5, 3))).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray(clouds).resize((SIZE * OVERSAMPLING,) * 2, Image.Resampling.BILINEAR)
    cell, outlines = SIZE / CELLS, []
    for label, place in zip(labels, rng.permutation(CELLS**2), strict=False):
        colour, shape = CLASSES[label]
        radius, turn = rng.uniform(0.26, 0.44) * cell, rng.uniform(-0.3, 0.3)
        outline = SHAPES[shape] @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) * radius
        corner = np.array(divmod(place, CELLS)) * cell
        outline = outline + corner + rng.uniform(-outline.min(0), cell - outline.max(0))
        hue = (HUES[colour] + rng.normal(0, 4)) / 360 % 1
        rgb = colorsys.hsv_to_rgb(hue, rng.uniform(0.7, 1), rng.uniform(0.75, 1))
        # Pillow's pixel centres lie on integers, COCO's on halves.
        points = (outline * OVERSAMPLING - 0.5).ravel().tolist()
        ImageDraw.Draw(picture).polygon(points, tuple(round(255 * value) for value in rgb))
        outlines.append(outline.round(2))
    return picture.reduce(OVERSAMPLING), outlines


def _annotation(annotation_id: int, image_id: int, label: int, outline: np.ndarray) -> dict[str, Any]:
    x, y = outline.T
    return {
        "id": annotation_id,
        "image_id": image_id,
        "category_id": label + 1,
        "bbox": [*outline.min(0).tolist(), *np.ptp(outline, axis=0).round(2).tolist()],
        "area": float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2),
        "segmentation": [outline.ravel().tolist()],
    }
