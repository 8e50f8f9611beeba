"""With a stock Mask R-CNN's weights, our modules give stock's losses, gradients, boxes and masks."""

from pathlib import Path

import pytest
import torch
from mmengine.config import Config
from pycocotools import mask as coco_mask

from mra_mm.detection.models import bbox_head
from tests.detectors import (
    CLASSES,
    NARROW,
    assert_same_detections,
    assert_same_gradients,
    build,
    losses_and_gradients,
    make_batch,
    model_config,
    predictions,
    stock_and_ours,
)

VARIANTS = {
    "plain": dict(name="mask_rcnn_r50"),
    "baseline++": dict(),
    "class-agnostic": dict(
        model__roi_head__bbox_head__reg_class_agnostic=True, model__roi_head__mask_head__class_agnostic=True
    ),
    "normed masks": dict(model__roi_head__mask_head__predictor_cfg=dict(type="NormedConv2d", tempearture=20)),
    "boxes only": dict(model__roi_head__mask_head=None, model__roi_head__mask_roi_extractor=None),
    "basic blocks": dict(model__backbone__depth=18, model__neck__in_channels=[8, 16, 32, 64]),
    "softmax RPN": dict(model__rpn_head__loss_cls__use_sigmoid=False),
    "stock box head": dict(model__roi_head__bbox_head__type="Shared2FCBBoxHead"),
    "stock RoI head": dict(model__roi_head__type="StandardRoIHead"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_training_and_prediction(variant):
    stock, ours = stock_and_ours(model_config(**VARIANTS[variant]))
    (expected, expected_gradients), (losses, gradients) = (losses_and_gradients(m, make_batch()) for m in (stock, ours))
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-6)
    assert_same_gradients(gradients, expected_gradients)
    assert_same_detections(predictions(ours, make_batch()), predictions(stock, make_batch()))


@pytest.mark.parametrize("batch", [dict(bitmaps=True), dict(objects=(0, 4)), dict(objects=(0, 0)), dict(objects=(90,))])
def test_unusual_batches(batch):
    stock, ours = stock_and_ours(model_config())
    (expected, expected_gradients), (losses, gradients) = (
        losses_and_gradients(model, make_batch(**batch)) for model in (stock, ours)
    )
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-6)
    assert_same_gradients(gradients, expected_gradients)


def test_plain_config_is_mmdets_own_mask_rcnn():
    import mmdet

    cfg = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs/_base_/models/mask-rcnn_r50_fpn.py")
    heads = {f"model.roi_head.{head}.num_classes": CLASSES for head in ("bbox_head", "mask_head")}
    for key, value in {**NARROW, **heads, "model.test_cfg.rcnn.score_thr": 1e-4}.items():
        cfg.merge_from_dict({key: value})
    stock, (_, ours) = build(cfg.model), stock_and_ours(model_config("mask_rcnn_r50"))
    stock.load_state_dict(ours.state_dict())
    (expected, expected_gradients), (losses, gradients) = (losses_and_gradients(m, make_batch()) for m in (stock, ours))
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-6)
    assert_same_gradients(gradients, expected_gradients)
    assert_same_detections(predictions(ours, make_batch()), predictions(stock, make_batch()))


def test_wide_layers_predict_like_stock():
    """At 128 channels the Winograd layers are in use."""
    wide = {
        "model.neck.out_channels": 128,
        "model.rpn_head": dict(in_channels=128, feat_channels=128),
        "model.roi_head.bbox_roi_extractor.out_channels": 128,
        "model.roi_head.mask_roi_extractor.out_channels": 128,
        "model.roi_head.bbox_head.in_channels": 128,
        "model.roi_head.mask_head": dict(in_channels=128, conv_out_channels=128),
    }
    cfg = Config(dict(model=model_config()))
    cfg.merge_from_dict(wide)
    stock, ours = stock_and_ours(cfg.model)
    assert_same_detections(predictions(ours, make_batch()), predictions(stock, make_batch()))


def test_decoding_all_classes_at_once_gives_the_same(monkeypatch):
    monkeypatch.setattr(bbox_head, "MOST_GATHERED", 0)
    stock, ours = stock_and_ours(model_config())
    assert_same_detections(predictions(ours, make_batch()), predictions(stock, make_batch()))


def test_no_detection_gives_empty_masks():
    _, ours = stock_and_ours(model_config(model__test_cfg__rcnn__score_thr=1.0))
    found = predictions(ours, make_batch())[0]
    assert (found.bboxes.shape, found.masks.shape) == ((0, 4), (0, 60, 50))


def test_scored_classes_are_chosen_after_the_cap():
    stock, ours = stock_and_ours(model_config())
    everything = predictions(stock, make_batch((1,)))[0]
    wanted = everything.labels[everything.masks.flatten(1).any(1)][[0, -1]].tolist()
    expected = everything[:25][torch.isin(everything.labels[:25], torch.tensor(wanted))]
    batch = make_batch((1,))
    batch["data_samples"][0].set_metainfo({"scored": (25, wanted), "encode_masks": True})
    found = predictions(ours, batch)[0]
    found.masks = torch.tensor(coco_mask.decode(found.masks)).permute(2, 0, 1).bool()
    assert len(expected) < torch.isin(everything.labels, torch.tensor(wanted)).sum()
    assert_same_detections([found], [expected])
