import copy
import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine import ConfigDict

from mra_mm.detection.models.mask_targets import mask_targets
from mra_mm.detection.transforms import LinearColorJitter, LoadInstances, RandomView
from mra_mm.detection.transforms.color_jitter import color_matrix
from mra_mm.errors import UserError
from tests.scoring_cases import rle_of

from mmdet.datasets import transforms as stock  # isort: skip - needs the ops that mra_mm supplies
from mmdet.structures.mask import BitmapMasks, PolygonMasks  # isort: skip
from mmdet.structures.mask.mask_target import mask_target_single  # isort: skip

HEIGHT, WIDTH = 90, 120
# Instance i is painted into colour channel i.
POLYGONS = [[4, 4, 60, 8, 10, 70], [70, 40, 116, 45, 110, 86, 90, 60], [50, 30, 66, 30, 66, 48, 50, 48]]
PLAIN = dict(zoom_in_prob=0, zoom_out_prob=0, crop_prob=0)


def scene(rle=False, instances=3):
    image, records = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
    for label, polygon in enumerate(POLYGONS[:instances]):
        box = [min(polygon[::2]), min(polygon[1::2]), max(polygon[::2]), max(polygon[1::2])]
        mask = rle_of([polygon], HEIGHT, WIDTH) if rle and label else [polygon]
        records.append({"bbox": box, "bbox_label": label, "ignore_flag": 0, "mask": mask})
        image[..., label] = 255 * stock.LoadAnnotations()._poly2mask([polygon], HEIGHT, WIDTH)
    return {"img": image, "ori_shape": (HEIGHT, WIDTH), "img_shape": (HEIGHT, WIDTH), "instances": records}


@pytest.mark.parametrize("rle", [False, True])
def test_loading_equals_stock(rle):
    results = scene(rle)
    results["instances"].append(results["instances"][0] | {"mask": [[1, 1, 2, 2]]})
    ours, expected = LoadInstances()(copy.deepcopy(results)), stock.LoadAnnotations(with_mask=True)(results)
    assert isinstance(ours["gt_masks"], BitmapMasks if rle else PolygonMasks)
    assert np.array_equal(ours["gt_masks"].to_ndarray(), expected["gt_masks"].to_ndarray())
    assert ours["gt_ignore_flags"].tolist() == expected["gt_ignore_flags"].tolist() == [False, False, False, True]


def test_rle_masks_of_a_large_image_are_never_all_decoded():
    mask = rle_of([[0, 0, 1000, 0, 1000, 1000, 0, 1000]], 2000, 2000)
    instances = [{"bbox": [0, 0, 1000, 1000], "bbox_label": 0, "ignore_flag": 0, "mask": mask}] * 30
    results = {"img": np.zeros((2000, 2000, 3), np.uint8), "ori_shape": (2000, 2000), "instances": instances}
    tracemalloc.start()
    results = RandomView((100,), flip_prob=0, **PLAIN)(LoadInstances()(results))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert results["gt_masks"].areas.tolist() == [50 * 50] * 30
    assert peak < 5 * 2000 * 2000


def test_a_crowds_rle_does_not_force_bitmaps():
    results = scene(rle=True, instances=2)
    results["instances"][1]["ignore_flag"] = 1
    assert isinstance(LoadInstances()(results)["gt_masks"], PolygonMasks)


@pytest.mark.parametrize("flip", [0.0, 1.0])
@pytest.mark.parametrize("max_long_side", [1333, 160])
def test_without_zoom_it_equals_stock_resize_and_flip(flip, max_long_side):
    ours = RandomView((135,), max_long_side, flip_prob=flip, **PLAIN)(LoadInstances()(scene()))
    resized = stock.Resize(scale=(max_long_side, 135), keep_ratio=True)(LoadInstances()(scene()))
    expected = stock.RandomFlip(prob=flip)(resized)
    assert np.abs(ours["img"].astype(int) - expected["img"]).max() <= 1
    torch.testing.assert_close(ours["gt_bboxes"].tensor, expected["gt_bboxes"].tensor)
    for mask, expected_mask in zip(ours["gt_masks"], expected["gt_masks"], strict=True):
        np.testing.assert_allclose(mask, expected_mask, atol=1e-4)
    assert all(ours[key] == expected[key] for key in ("img_shape", "scale_factor", "flip", "flip_direction"))


@settings(max_examples=150)
@given(seed=st.integers(0, 10**6), rle=st.booleans())
def test_pixels_masks_and_boxes_stay_in_line(seed, rle):
    np.random.seed(seed)
    zooms = dict(zoom_in=(1, 3), zoom_in_prob=0.4, zoom_out_prob=0.3, crop_prob=0.3)
    results = RandomView((90, 128), 200, fill=(0, 0, 0), **zooms)(LoadInstances()(scene(rle)))
    assert results["img"].shape[:2] in [(90, 120), (128, 171)]
    painted = results["img"].transpose(2, 0, 1) > 127
    masks = np.zeros_like(painted)
    masks[results["gt_bboxes_labels"]] = results["gt_masks"].to_ndarray()
    # They differ by less than a source pixel, along the outlines only: no solid square of that size is left.
    side = int(max(results["scale_factor"])) + 2
    for wrong in (painted ^ masks).astype(np.uint8):
        assert not cv2.erode(wrong, np.ones((side, side)), borderValue=0).any()
    for label, box in zip(results["gt_bboxes_labels"], results["gt_bboxes"].numpy(), strict=True):
        if masks[label].sum() > 50:
            x, y, w, h = cv2.boundingRect(masks[label].astype(np.uint8))
            np.testing.assert_allclose(box, [x, y, x + w, y + h], atol=2 * side)


@given(seed=st.integers(0, 10**6))
def test_the_instance_of_a_crop_stays_whole(seed):
    np.random.seed(seed)
    results = RandomView((90,), **PLAIN | dict(crop_prob=1, crop_zoom=(1.2, 4)))(LoadInstances()(scene(instances=1)))
    x1, y1, x2, y2 = results["gt_bboxes"].numpy()[0]
    assert min(results["scale_factor"]) > 1.15
    np.testing.assert_allclose(np.divide([x2 - x1, y2 - y1], results["scale_factor"]), [56, 66], rtol=1e-5)


def test_zooming_out_fills_the_rest():
    results = scene() | {"img": np.full((HEIGHT, WIDTH, 3), 255, np.uint8)}
    results = RandomView((90,), fill=(1, 2, 3), **PLAIN | dict(zoom_out_prob=1, zoom_out=(2, 2)))(
        LoadInstances()(results)
    )
    colours, counts = np.unique(results["img"].reshape(-1, 3), axis=0, return_counts=True)
    assert (colours.tolist(), counts.tolist()) == ([[1, 2, 3], [255] * 3], [3 * 45 * 60, 45 * 60])


@pytest.mark.parametrize("options", [dict(with_mask=False), dict(with_mask=True, box_type=None)])
@pytest.mark.parametrize("instances", [0, 3])
def test_boxes_only_and_empty_images(options, instances):
    np.random.seed(0)
    for _ in range(20):
        results = RandomView((64,))(LoadInstances(**options)(scene(instances=instances)))
        boxes = stock.PackDetInputs()(results)["data_samples"].gt_instances.bboxes
        assert 0 < len(boxes) <= 3 if instances else len(boxes) == 0


@pytest.mark.parametrize("rle", [False, True])
def test_the_stock_mask_head_takes_the_output(rle):
    np.random.seed(0)
    results = RandomView((128,), **PLAIN | dict(zoom_in_prob=1))(LoadInstances()(scene(rle)))
    truth = stock.PackDetInputs()(results)["data_samples"].gt_instances
    masks, boxes, indices = truth.masks.pad((192, 192), pad_val=0), truth.bboxes.tensor, torch.arange(len(truth))
    expected = mask_target_single(boxes.clone(), indices, masks, ConfigDict(mask_size=28))
    assert (expected.mean(dim=(1, 2)) > 0.3).all()
    assert torch.equal(mask_targets(masks, boxes, indices, (28, 28)), expected)


@pytest.mark.parametrize("options", [dict(zoom_in_prob=0.9), dict(zoom_out=(0.5, 1))])
def test_bad_ranges_are_refused(options):
    with pytest.raises(UserError, match="RandomView's"):
        RandomView(**options)


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ((1, 1, 1, 0), [200, 100, 50]),
        ((0.5, 1, 1, 0), [100, 50, 25]),
        ((1, 0.5, 1, 0), [140, 90, 65]),
        ((1, 1, 0, 0), [96.45] * 3),  # 0.114 * 200 + 0.587 * 100 + 0.299 * 50
        ((1, 1, 1, 180), [-7.1, 92.9, 142.9]),  # mirrored about that grey
    ],
)
def test_color_matrix(factors, expected):
    np.testing.assert_allclose(color_matrix(*factors, mean_luma=80) @ [200, 100, 50, 1], expected, atol=1e-9)


def test_jitter_spans_its_range_and_saturates():
    np.random.seed(0)
    jitter, image = LinearColorJitter(0.2, 0, 0, 0, prob=1), np.array([[[100] * 3, [250] * 3]], np.uint8)
    values = np.array([jitter({"img": image})["img"][0, :, 0] for _ in range(300)])
    assert (values.min(axis=0)[0], *values.max(axis=0)) == (80, 120, 255)
    assert values[:, 1].min() >= 200
