"""The parts of the detector on tokens. tests/own_data/test_detector_recipes.py trains it."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.detection import QualityBBoxHead
from mra_mm.engine import load_config
from mra_mm.functional.quality import aligned_assignment, quality_focal_loss
from tests.detectors import CLASSES, build, make_batch, make_counts, predictions
from tests.timm_cases import TINY_VIT


def detector(**backbone):
    tiny = {
        "model.backbone": dict(model_args=TINY_VIT, init_cfg=None, cache_gb=0, **backbone),
        "model.neck.in_channels": 64,
        "model.roi_head.bbox_head": dict(token_channels=16, num_classes=CLASSES, mixup=dict(type="MRMixup")),
        "model.test_cfg.rcnn.max_per_img": 10,
    }
    return build(load_config("mra_mm::own_data/token_detector.py", tiny).model)


def test_quality_focal_loss_is_mmdets():
    from mmdet.models.losses import QualityFocalLoss

    logits, quality = torch.randn(9, 1), torch.rand(9) * (torch.arange(9) % 2)
    stock = QualityFocalLoss(reduction="none")(logits, ((quality == 0).long(), quality))
    torch.testing.assert_close(quality_focal_loss(logits[:, 0], quality), stock)


def test_a_point_goes_to_the_object_that_it_overlaps_most():
    fits = torch.tensor([[0.8, 0.2, 0.1, 0], [0, 0.9, 0, 0.4]])
    overlaps = torch.tensor([[0.5, 0.7, 0.9, 0.9], [0.9, 0.6, 0.9, 0.3]])
    points, objects, scores = aligned_assignment(fits, overlaps, 2)
    assert (points.tolist(), objects.tolist()) == ([0, 1, 3], [0, 0, 1])
    assert scores.tolist() == pytest.approx([0.7, 0.35, 0.3])


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 12))
def test_no_object_gets_too_many_points_or_one_that_does_not_fit(seed, objects, most):
    fits, overlaps = torch.rand(2, objects, 10, generator=torch.Generator().manual_seed(seed))
    fits = fits * (fits > 0.5)
    points, owners, scores = aligned_assignment(fits, overlaps, most)
    assert points.unique().equal(points) and (owners.bincount() <= most).all() and (fits[owners, points] > 0).all()
    assert ((scores >= 0) & (scores <= 1)).all()


def test_the_box_losses_are_those_worked_out_by_hand():
    """Against a 10 x 10 object, the moved boxes have the IoUs 0.6 and 0.2, and only the first RoI was near it."""
    moved, targets = torch.tensor([[0.0, 0, 10, 6], [0, 0, 10, 2]]), torch.tensor([[0.0, 0, 10, 10]] * 2)
    arguments = torch.tensor([0, math.log(3)]), moved, targets, torch.tensor([0.5, 0.1]), torch.tensor([3.0, 3])
    losses = QualityBBoxHead(2, 1, 1).box_losses(*arguments)
    assert losses["loss_quality"] == pytest.approx((3 * math.log(2) + math.log(4)) / 2)
    assert losses["loss_bbox"] == pytest.approx(4 * 3 * 0.4)


def test_a_rare_class_weighs_more_and_the_average_object_1():
    model = detector()
    model.set_counts(make_counts([480, 120, 30, 2, 0]))
    assert (model.class_weights / model.class_weights[0]).tolist() == pytest.approx([1, 2, 4, 4, 4])
    assert model.class_weights @ torch.tensor([480.0, 120, 30, 2, 0]) == pytest.approx(632)


def test_a_class_is_named_from_the_middle_of_its_box():
    tokens = torch.zeros(1, 16, 20, 20)
    tokens[:, 0], tokens[:, 0, 2:18, 2:18], tokens[:, 1:3, 2:18, 2:18] = 100, 0, 5
    found = detector().roi_head.token_features(tokens, torch.tensor([[0.0, 0, 0, 280, 280]]))
    torch.testing.assert_close(found, F.normalize(tokens[:, :, 10, 10]))


@pytest.mark.parametrize("objects", [(5, 0), (0,)], ids=str)
@pytest.mark.parametrize("backbone", [{}, dict(adapter_width=2), dict(frozen=False)], ids=str)
def test_every_weight_that_learns_gets_a_finite_gradient(backbone, objects):
    """Several ranks would stop otherwise."""
    model = detector(**backbone).train()
    model.parse_losses(model(**model.data_preprocessor(make_batch(objects), True), mode="loss"))[0].backward()
    learning = {name: each.grad for name, each in model.named_parameters() if each.requires_grad}
    assert [name for name, each in learning.items() if each is None or not each.isfinite().all()] == []
    assert any(name.startswith("backbone") for name in learning) == bool(backbone)


def test_detections_lie_in_their_image_at_its_own_size_and_no_unknown_class_is_among_them():
    model, batch = detector(), make_batch()
    model.roi_head.bbox_head.fc_cls.known[2:], model.roi_head.test_cfg.score_thr = False, 0
    for found, sample in zip(predictions(model, batch), batch["data_samples"], strict=True):
        assert len(found) == 10 and found.labels.max() < 2 and found.masks.shape[1:] == sample.ori_shape
        assert (found.bboxes >= 0).all() and (found.bboxes <= torch.tensor(sample.ori_shape[::-1] * 2)).all()
