"""Annotation files of any size with LVIS v1's proportions: long-tailed classes, and polygons of about 50 vertices."""

import json
from pathlib import Path

import numpy as np

NUM_SHAPES = 600
# Consecutive shapes are variants of one object, so that detections can be near misses.
VARIANTS = 4


def shapes(height: int, width: int) -> list[np.ndarray]:
    """Return outlines (V, 2), always the same ones. As in LVIS, most objects are small."""
    rng, outlines = np.random.default_rng(0), []
    for _ in range(NUM_SHAPES // VARIANTS):
        radius = min(0.45, rng.lognormal(-3, 0.9)) * min(height, width) + 2
        angles = np.linspace(0, 2 * np.pi, rng.integers(15, 85), endpoint=False)
        outline = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.8, 1, (len(angles), 1)) * radius
        centre = rng.uniform(radius, [width - radius, height - radius])
        for _ in range(VARIANTS):
            outlines.append((outline + centre + rng.normal(0, 0.08 * radius, 2)).clip(0, [width, height]).round(2))
    return outlines


class GeneratedLvis:
    """Image ``i`` has id ``i + 1`` and label ``k`` has id ``k + 1``. An image's shapes start at ``first_shape[i]``."""

    def __init__(
        self, images: int, classes: int = 1203, per_image: float = 12.7, size: tuple[int, int] = (480, 640)
    ) -> None:
        rng = np.random.default_rng(1)
        self.classes, self.size, self.outlines = classes, size, shapes(*size)
        shares = np.cumsum(1 / np.arange(10, classes + 10) ** 1.5)
        self.first_shape = rng.integers(0, NUM_SHAPES // 2, images)
        self.labels, self.shapes, self.negatives = [], [], []
        for first in self.first_shape:
            present = np.searchsorted(shares, rng.random(4) * shares[-1])
            count = rng.geometric(1 / per_image)
            self.labels.append(rng.choice(present, count))
            self.shapes.append(first + rng.integers(0, NUM_SHAPES // 2, count))
            self.negatives.append(np.setdiff1d(rng.integers(0, classes, 8), present))

    def write(self, path: Path) -> None:
        categories = [
            {"id": label + 1, "name": f"class_{label}", "frequency": "fcr"[3 * label // self.classes]}
            for label in range(self.classes)
        ]
        images = [self._image(index) for index in range(len(self.labels))]
        texts, number = [_shape_text(outline) for outline in self.outlines], 0
        with open(path, "w") as file:
            file.write(json.dumps({"categories": categories, "images": images})[:-1] + ', "annotations": [')
            for index, (labels, chosen) in enumerate(zip(self.labels, self.shapes, strict=True)):
                for label, shape in zip(labels.tolist(), chosen.tolist(), strict=True):
                    number += 1
                    start = f'{{"id": {number}, "image_id": {index + 1}, "category_id": {label + 1}, '
                    file.write(", " * (number > 1) + start + texts[shape])
            file.write("]}")

    def _image(self, index: int) -> dict:
        return {
            "id": index + 1,
            "coco_url": f"http://images.cocodataset.org/train2017/{index + 1:012d}.jpg",
            "height": self.size[0],
            "width": self.size[1],
            "neg_category_ids": (self.negatives[index] + 1).tolist(),
            "not_exhaustive_category_ids": [int(self.labels[index][0]) + 1] if index % 4 == 0 else [],
        }


def _shape_text(outline: np.ndarray) -> str:
    x, y = outline.T
    area = round(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2, 2)
    box = np.round([*outline.min(axis=0), *np.ptp(outline, axis=0)], 2).tolist()
    return json.dumps({"area": area, "bbox": box, "segmentation": [outline.ravel().tolist()]})[1:]
