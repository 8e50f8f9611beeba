import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine import ConfigDict

from mra_mm.detection.models.mask_targets import mask_targets

from mmdet.structures.mask import BitmapMasks, PolygonMasks  # isort: skip - needs the ops that mra_mm supplies
from mmdet.structures.mask.mask_target import mask_target_single  # isort: skip


def stock(masks, boxes, indices, size):
    return mask_target_single(boxes.clone(), indices, masks, ConfigDict(mask_size=size))


def random_case(seed, dtype=np.float32, on_grid=False):
    """Self-crossing polygons with repeated vertices, partly outside the image; RoIs of every size, also empty."""
    rng = np.random.default_rng(seed)
    snap = (lambda values: np.round(values / 7) * 7) if on_grid else (lambda values: values)
    polygons = [
        [snap(rng.uniform(-20, 110, 2 * rng.integers(3, 12))).astype(dtype) for _ in range(rng.integers(1, 4))]
        for _ in range(5)
    ]
    corners = rng.uniform(-10, 90, (40, 2))
    boxes = snap(np.hstack([corners, corners + rng.choice([0, 0.5, 10, 90], (40, 1)) * rng.random((40, 2))]))
    return PolygonMasks(polygons, 70, 90), torch.tensor(boxes).float(), torch.tensor(rng.integers(1, 5, 40))


@settings(max_examples=100)
@given(
    seed=st.integers(0, 10**6),
    dtype=st.sampled_from([np.float32, np.float64]),
    on_grid=st.booleans(),
    size=st.sampled_from([(28, 28), (7, 16), (1, 1), (64, 33)]),
)
def test_polygons_equal_stock(seed, dtype, on_grid, size):
    case = random_case(seed, dtype, on_grid)
    assert torch.equal(mask_targets(*case, size), stock(*case, size))


@given(seed=st.integers(0, 10**6), on_grid=st.booleans())
def test_bitmaps_equal_stock(seed, on_grid):
    masks, boxes, indices = random_case(seed, on_grid=on_grid)
    masks = BitmapMasks(masks.to_ndarray().astype(np.uint8), 70, 90)
    assert torch.equal(mask_targets(masks, boxes, indices, (28, 14)), stock(masks, boxes, indices, (28, 14)))


def test_real_polygons_equal_stock(real_data):
    annotations = json.loads((real_data / "lvis/lvis_v0.5_val_100.json").read_text())["annotations"]
    masks = PolygonMasks([[np.array(p, np.float32) for p in each["segmentation"]] for each in annotations], 640, 640)
    x, y, w, h = torch.tensor([each["bbox"] for each in annotations]).T
    noise = torch.randn(len(x), 4, generator=torch.Generator().manual_seed(0))
    boxes = torch.stack([x, y, x + w, y + h], dim=1) + 0.1 * noise * torch.minimum(w, h)[:, None]
    case = masks, boxes, torch.arange(len(boxes)), (28, 28)
    assert torch.equal(mask_targets(*case), stock(*case))


def test_a_half_covered_roi():
    masks = PolygonMasks([[np.array([0, 0, 10, 0, 10, 20, 0, 20])]], 20, 20)
    boxes = torch.tensor([[0.0, 0, 20, 30]], requires_grad=True)
    assert mask_targets(masks, boxes, torch.tensor([0]), (2, 4)).tolist() == [[[1, 1, 0, 0]] * 2]
    assert boxes[0, 3] == 30  # stock clips the caller's boxes


def test_no_rois():
    targets = mask_targets(PolygonMasks([], 9, 9), torch.zeros(0, 4).half(), torch.zeros(0).long(), (28, 28))
    assert (targets.shape, targets.dtype) == ((0, 28, 28), torch.float32)


@pytest.mark.gpu
@pytest.mark.parametrize("bitmaps", [False, True])
def test_gpu_equals_stock_on_the_gpu(bitmaps):
    masks, boxes, indices = random_case(0)
    case = masks.to_bitmap() if bitmaps else masks, boxes.cuda(), indices.cuda(), (28, 28)
    with torch.autocast("cuda"):
        targets = mask_targets(*case)
    assert torch.equal(targets, stock(*case))
