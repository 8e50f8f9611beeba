"""Each method's config trains and predicts in Mask, Faster and Cascade R-CNN."""

from pathlib import Path

import pytest
import torch

from mra_mm.detection import TASK
from mra_mm.engine import load_config
from mra_mm.engine.stages import final_stage
from mra_mm.errors import UserError
from tests.detectors import (
    CLASSES,
    NARROW,
    assert_same_detections,
    assert_same_gradients,
    build,
    losses_and_gradients,
    make_batch,
    make_counts,
    model_config,
    predictions,
    stock_and_ours,
)

CONFIGS = Path(__file__).parents[3] / "configs/lvis"
METHODS = ("eql", "droploss", "eqlv2", "federated", "seesaw", "seesaw_mra", "bags", "norcal", "mra", "ahrl")
SHALLOW = {"model.backbone.depth": 18, "model.neck.in_channels": [8, 16, 32, 64]}


def last_stage_model(name):
    return final_stage(load_config(CONFIGS / f"{name}.py", {**NARROW, **SHALLOW, "num_classes": CLASSES})).model


def cascade_model(head):
    """The cascade config, with the classification entries of a single-stage box head."""
    single = ("model.roi_head.bbox_head", "model.train_cfg.rcnn.sampler.num")
    options = {key: value for key, value in {**NARROW, **SHALLOW}.items() if key not in single}
    cfg = load_config(CONFIGS / "cascade_mask_rcnn_r50_mra.py", {**options, "num_classes": CLASSES}).model
    assert [stage.num_classes for stage in cfg.roi_head.bbox_head] == [CLASSES] * 3
    geometry = ("reg_class_agnostic", "bbox_coder")
    cfg.roi_head.bbox_head = [{**head, **{key: stage[key] for key in geometry}} for stage in cfg.roi_head.bbox_head]
    for stage in cfg.train_cfg.rcnn:
        stage.sampler.num = 32
    return cfg


@pytest.mark.parametrize("detector", ["mask", "faster", "cascade"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_in_every_detector(method, detector):
    cfg = last_stage_model(f"mask_rcnn_r50_{method}")
    if detector == "faster":
        cfg.roi_head.update(mask_head=None, mask_roi_extractor=None)
    elif detector == "cascade":
        kind = {key: cfg[key] for key in ("type", "train_only") if key in cfg}
        cfg = cascade_model(cfg.roi_head.bbox_head)
        cfg.update(kind)
    model = build(cfg)
    model.load_state_dict(model.state_dict())  # as a second stage does
    for objects in ((5, 3), (0, 0)):
        losses, gradients = losses_and_gradients(model, make_batch(objects))
        assert all(value.isfinite().all() for value in losses.values())
        # A parameter without a gradient would stall the other ranks.
        assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients.values())
        assert all(gradient.any() for name, gradient in gradients.items() if "fc_cls" in name)
    found = predictions(model, make_batch((2,)))[0]
    assert len(found) == 40 and found.scores.min() > 0 and found.scores.max() <= 1 and found.labels.max() < CLASSES
    assert ("masks" in found) == (detector != "faster")


@pytest.mark.parametrize("agnostic", [True, False])
def test_cascade_equals_stock(agnostic):
    cfg = cascade_model(model_config().roi_head.bbox_head)
    for stage in cfg.roi_head.bbox_head:
        stage.reg_class_agnostic = agnostic
    stock, ours = build(TASK.stock_config(cfg)), build(cfg)
    assert type(stock.roi_head).__name__ == "CascadeRoIHead"
    for box_head, mask_head in zip(stock.roi_head.bbox_head, stock.roi_head.mask_head, strict=True):
        for layer in (box_head.fc_reg, mask_head.conv_logits, stock.rpn_head.rpn_cls):
            layer.weight.data *= 5
    ours.load_state_dict(stock.state_dict())
    (expected, expected_gradients), (losses, gradients) = (losses_and_gradients(m, make_batch()) for m in (stock, ours))
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-6)
    assert_same_gradients(gradients, expected_gradients)
    assert_same_detections(predictions(ours, make_batch()), predictions(stock, make_batch()))


def test_faster_rcnn_config_loads_no_masks():
    cfg = load_config(CONFIGS / "faster_rcnn_r50_mra.py")
    assert [step.with_mask for step in cfg.train_dataloader.dataset.pipeline if "with_mask" in step] == [False]
    assert cfg.model.roi_head.mask_head is None and cfg.model.roi_head.bbox_head.rml


@pytest.mark.parametrize("method", ["", "_eql", "_bags", "_ahrl"])
def test_r101_differs_in_the_backbone_alone(method):
    r50, r101 = (final_stage(load_config(CONFIGS / f"mask_rcnn_r{depth}{method}.py")) for depth in (50, 101))
    assert (r101.model.backbone.depth, r101.model.backbone.init_cfg.checkpoint) == (101, "torchvision://resnet101")
    assert (r101.model.roi_head, r101.train_dataloader) == (r50.model.roi_head, r50.train_dataloader)


def test_bags_trains_the_classifier_alone():
    cfg = last_stage_model("mask_rcnn_r50_bags")
    cfg.backbone.norm_eval = False
    model = build(cfg)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    gradients = losses_and_gradients(model, make_batch())[1]
    assert set(gradients) == {"roi_head.bbox_head.fc_cls.weight", "roi_head.bbox_head.fc_cls.bias"}
    torch.testing.assert_close(dict(model.state_dict()), before)  # the norms' statistics too
    with pytest.raises(UserError, match="no module"):
        build({**cfg, "train_only": ["roi_head.classifier"]})


def test_norcal_divides_by_image_counts_and_normalises():
    head = build(last_stage_model("mask_rcnn_r50_norcal")).roi_head.bbox_head
    head.norcal.gamma = 0.5
    head.norcal.set_counts(make_counts([16, 4] + [1] * (CLASSES - 3) + [0]))
    head.fc_cls.weight.data.zero_()
    features = torch.zeros(1, 16, 7, 7)
    expected = torch.tensor([1 / 4, 1 / 2] + [1] * (CLASSES - 3) + [1 / 4, 1])  # untrained, then background
    torch.testing.assert_close(head.eval()(features)[0].softmax(1)[0], expected / expected.sum())
    assert not head.train()(features)[0].any()


def test_norcal_acts_on_the_fast_path_and_travels_in_checkpoints():
    plain = stock_and_ours(model_config("mask_rcnn_r50"))[1]
    cfg = model_config("mask_rcnn_r50_norcal")
    calibrated = build(cfg)
    calibrated.load_state_dict(plain.state_dict())
    before, after = (predictions(model, make_batch()) for model in (plain, calibrated))
    assert after[0].labels.float().mean() > before[0].labels.float().mean()  # higher labels are rarer
    cfg.roi_head.type = "StandardRoIHead"
    uncounted = type(plain)(**{key: value for key, value in cfg.items() if key != "type"})
    uncounted.load_state_dict(plain.state_dict())
    with pytest.raises(UserError, match="class counts"):
        predictions(uncounted, make_batch())
    uncounted.load_state_dict(calibrated.state_dict())
    assert_same_detections(predictions(uncounted, make_batch()), after)
    with pytest.raises(UserError, match="no NorCal"):
        TASK.stock_config(cfg)


@pytest.mark.parametrize("method", ["ahrl", "bags", "seesaw_mra"])
def test_stock_modules_take_the_weights(method):
    ours = build(cfg := last_stage_model(f"mask_rcnn_r50_{method}"))
    stock = build(TASK.stock_config(cfg))
    missing, unused = stock.load_state_dict(ours.state_dict(), strict=False)
    assert not missing and all(".rml." in key or key.endswith(".clusters") for key in unused)
    assert type(stock).__name__ == "MaskRCNN"


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("method", METHODS)
def test_mixed_precision_on_a_gpu(method, dtype):
    model = build(last_stage_model(f"mask_rcnn_r50_{method}")).cuda()
    model.load_state_dict(model.state_dict())
    with torch.autocast("cuda", dtype):
        total = model.parse_losses(model(**model.data_preprocessor(make_batch(), True), mode="loss"))[0]
    total.backward()
    assert total.isfinite() and model.roi_head.bbox_head.fc_cls.weight.grad.isfinite().all()
    with torch.autocast("cuda", dtype):
        assert len(predictions(model, make_batch((2,)))[0]) == 40
