"""Each shortcut against the stock function, on random inputs."""

from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from pycocotools import mask as coco_mask

from mra_mm.detection import BatchedMaxIoUAssigner
from mra_mm.detection.models.nms import best_detections
from mra_mm.detection.models.paste import paste_bitmaps, paste_rles
from mra_mm.ops.roi_align import roi_align
from mra_mm.ops.winograd import winograd_conv2d

# isort: split
from mmdet.models.layers import multiclass_nms
from mmdet.models.roi_heads.mask_heads.fcn_mask_head import _do_paste_mask
from mmdet.models.task_modules import MaxIoUAssigner

seeds, sides = st.integers(0, 10**6), st.integers(1, 60)


def random_boxes(count, height, width, beyond=0.0):
    """With `beyond`, boxes reach that share of the image past its edges."""
    corners = (torch.rand(count, 2, 2) * (1 + 2 * beyond) - beyond) * torch.tensor([width, height])
    return corners.sort(1).values.flatten(1)


@given(
    seeds, st.integers(1, 80), st.integers(1, 12), st.integers(1, 20), st.sampled_from([0, 0.5, 0.99]), st.booleans()
)
def test_nms(seed, rois, classes, cap, threshold, crowded):
    torch.manual_seed(seed)
    boxes = random_boxes(rois * classes, 100, 100).view(rois, classes, 4)
    if crowded:  # nearly all are suppressed, so the candidates have to grow
        boxes = torch.tensor([10.0, 10, 80, 80]) + boxes / 20
    scores = (torch.randperm(rois * classes).view(rois, classes) + 0.5) / (rois * classes)
    cfg = ConfigDict(score_thr=threshold, max_per_img=cap, nms=dict(type="nms", iou_threshold=0.5))
    found = best_detections(scores, lambda own, labels: boxes[own, labels], 100, cfg)
    expected, labels = multiclass_nms(boxes.flatten(1), F.pad(scores, (0, 1)), threshold, cfg.nms, cap)
    assert found.labels.tolist() == labels.tolist()
    assert torch.cat([found.bboxes, found.scores[:, None]], 1).tolist() == expected.tolist()


@given(seeds, sides, sides, st.sampled_from([0.5, 0.7]))
def test_pasting(seed, height, width, threshold):
    torch.manual_seed(seed)
    boxes = random_boxes(8, height, width, beyond=0.3)
    boxes[0] = torch.tensor([-5, -5, width + 5, height + 5])
    probabilities = torch.rand(8, 7, 7)
    probabilities[0] = 1
    bitmaps = paste_bitmaps(probabilities, boxes, (height, width), threshold)
    stock = _do_paste_mask(probabilities[:, None], boxes, height, width, skip_empty=False)[0]
    clear = (stock - threshold).abs() > 1e-4
    assert torch.equal(bitmaps[clear], (stock >= threshold)[clear])
    expected = coco_mask.encode(np.asfortranarray(bitmaps.permute(1, 2, 0).numpy(), np.uint8))
    assert paste_rles(probabilities, boxes, (height, width), threshold) == expected


@given(seeds, sides, sides, st.sampled_from([0, 1, 2]))
def test_roi_align(seed, height, width, samples):
    torch.manual_seed(seed)
    features = torch.randn(2, 3, height, width, requires_grad=True)
    rois = torch.cat([torch.randint(2, (6, 1)), random_boxes(6, 4 * height, 4 * width, beyond=0.2)], 1)
    rois[0, 3:] = rois[0, 1:3]
    pooled = (
        roi_align(features, rois, (3, 5), 0.25, samples),
        torchvision.ops.roi_align(features, rois, (3, 5), 0.25, samples, aligned=True),
    )
    torch.testing.assert_close(*pooled, atol=1e-4, rtol=0)
    torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), features) for each in pooled), atol=1e-3, rtol=0)


@given(seeds, st.integers(1, 5), sides, sides, st.booleans())
def test_winograd(seed, images, height, width, biased):
    torch.manual_seed(seed)
    x, weight = torch.randn(images, 3, height, width).double(), torch.randn(2, 3, 3, 3).double()
    bias = torch.randn(2).double() if biased else None
    torch.testing.assert_close(winograd_conv2d(x, weight, bias), F.conv2d(x, weight, bias, padding=1))


@given(seeds, st.integers(0, 6), st.integers(0, 30), st.booleans(), st.sampled_from([0.0, 0.3]))
def test_assigner(seed, objects, boxes, low_quality, least):
    torch.manual_seed(seed)
    overlaps, labels = torch.randint(11, (objects, boxes)) / 10, torch.randint(9, (objects,))  # with many ties
    ours, stock = (
        kind(0.7, 0.3, least, match_low_quality=low_quality).assign_wrt_overlaps(overlaps, labels)
        for kind in (BatchedMaxIoUAssigner, MaxIoUAssigner)
    )
    assert (ours.gt_inds.tolist(), ours.labels.tolist()) == (stock.gt_inds.tolist(), stock.labels.tolist())


@given(st.integers(0, 10**6), st.booleans())
def test_assigning_a_few_objects_at_a_time_equals_stock(seed, low_quality):
    from mmdet.models.task_modules import MaxIoUAssigner

    from mra_mm.detection.models import assigner

    def boxes(count):
        corners = torch.randint(6, (count, 2), generator=generator).float()  # a coarse grid gives many ties
        return torch.cat([corners, corners + torch.randint(1, 5, (count, 2), generator=generator)], 1)

    generator = torch.Generator().manual_seed(seed)
    priors, truth = InstanceData(priors=boxes(50)), InstanceData(bboxes=boxes(11), labels=torch.arange(11))
    options = dict(pos_iou_thr=0.5, neg_iou_thr=0.3, min_pos_iou=0.2, match_low_quality=low_quality)
    ours, sizes = assigner.BatchedMaxIoUAssigner(**options, iou_calculator=dict(type="mmdet.BboxOverlaps2D")), []
    overlaps = ours.iou_calculator
    ours.iou_calculator = lambda some, every: sizes.append(len(some)) or overlaps(some, every)
    with patch.dict(assigner.PAIRS_AT_ONCE, cpu=150):
        found = ours.assign(priors, truth)
    expected = MaxIoUAssigner(**options, iou_calculator=dict(type="mmdet.BboxOverlaps2D")).assign(priors, truth)
    assert sizes == [3, 3, 3, 2]
    assert all(
        torch.equal(getattr(found, key), getattr(expected, key)) for key in ("gt_inds", "labels", "max_overlaps")
    )
