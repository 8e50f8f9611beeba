"""Generated RoI features with a real data set's class counts, and the AP of a classifier on them."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mra_mm.longtail.counts import ClassCounts
from mra_mm.longtail.groups import LVIS_THRESHOLDS, group_indices

DIMENSIONS = 64
FAMILY_SIZE = 8  # look-alike classes, drawn without regard to their frequency
POSES = 8  # directions along which the objects of all classes vary
# Standard deviations in each dimension. A family's centre has 1.
CLASS_SPREAD, OBJECT_SPREAD, POSE_SPREAD, ROI_SPREAD = 0.5, 0.6, 0.7, 0.4
MOST_OBJECTS = 1000  # of one class; more would only take memory
BACKGROUND_PER_OBJECT = 3
TEST_OBJECTS, OBJECTS_PER_IMAGE = 12, 12


def read_counts(table: Path, num_images: int) -> ClassCounts:
    """Read a JSON list of LVIS categories with the training set's `image_count` and `instance_count`."""
    rows = sorted(json.loads(table.read_text()), key=lambda row: row["id"])
    columns = (tuple(row[key] for row in rows) for key in ("name", "id", "image_count", "instance_count"))
    return ClassCounts(*columns, num_images)


class RoIFeatures:
    """Each class has as many fixed training objects as it has instances. A RoI is a noisy view of one."""

    def __init__(self, counts: ClassCounts, seed: int) -> None:
        torch.manual_seed(seed)
        self.counts, classes = counts, len(counts)
        self.groups = torch.tensor(group_indices(counts.images, LVIS_THRESHOLDS))
        families = torch.randperm(classes) // FAMILY_SIZE
        self.centres = torch.randn(classes, DIMENSIONS)[families] + CLASS_SPREAD * torch.randn(classes, DIMENSIONS)
        self.poses = torch.randn(POSES, DIMENSIONS) * POSE_SPREAD / POSES**0.5
        self.sizes = torch.tensor(counts.instances).clamp(max=MOST_OBJECTS)
        self.starts = self.sizes.cumsum(0) - self.sizes
        self.objects = self._new_objects(torch.repeat_interleave(self.sizes))
        labels = torch.randperm(classes * TEST_OBJECTS) % classes
        self.test_images = [self._rois(self._new_objects(own), own) for own in labels.split(OBJECTS_PER_IMAGE)]

    def batch(self, objects: int, repeats: Tensor) -> tuple[Tensor, Tensor]:
        """Return features and labels, foreground first. `repeats` (C,) is each class's repeat factor.

        Classes are drawn by their image counts, because a detector takes a fixed number of RoIs from each image.
        """
        labels = torch.multinomial(torch.tensor(self.counts.images) * repeats, objects, replacement=True)
        return self._rois(self.objects[self.starts[labels] + (torch.rand(objects) * self.sizes[labels]).long()], labels)

    def average_precisions(self, score: Callable[[Tensor], Tensor], threshold: float, cap: int) -> Tensor:
        """Return each class's AP (C,) on new objects. As on LVIS, only an image's `cap` best scores count."""
        classes, found = len(self.counts), []
        for features, labels in self.test_images:
            scores, places = score(features).flatten().topk(cap)
            found.append(torch.stack([places % classes, scores, labels[places // classes] == places % classes]))
        predicted, scores, hits = torch.cat(found, 1).numpy()
        order = np.argsort(-scores, kind="stable")[: (scores > threshold).sum()]
        predicted, hits = predicted[order], hits[order]
        ranks = (np.flatnonzero(hits[predicted == label]) + 1 for label in range(classes))
        return torch.tensor([(np.arange(1, len(own) + 1) / own).sum() / TEST_OBJECTS for own in ranks])

    def _new_objects(self, labels: Tensor) -> Tensor:
        own = OBJECT_SPREAD * torch.randn(len(labels), DIMENSIONS)
        return self.centres[labels] + own + torch.randn(len(labels), POSES) @ self.poses

    def _rois(self, objects: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """A background RoI is clutter that overlaps one of the objects by up to a half."""
        near = objects.repeat(BACKGROUND_PER_OBJECT, 1)
        background = torch.randn_like(near).lerp(near, torch.rand(len(near), 1) / 2)
        features = torch.cat([objects, background])
        labels = torch.cat([labels, labels.new_full((len(near),), len(self.counts))])
        return features + ROI_SPREAD * torch.randn_like(features), labels
