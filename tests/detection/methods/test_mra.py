"""MR-mixup and the peer in the box head."""

from math import log

import pytest
import torch
from mmdet.registry import MODELS
from mmengine.logging import MessageHub

from mra_mm.detection.methods.losses.base import Pairs, terms_of
from mra_mm.errors import UserError
from tests.detectors import build, losses_and_gradients, make_batch, make_counts, model_config

MIXUP, RML = dict(type="MRMixup"), dict(type="RMLHead", eta=0.9999, ramp=0)
MIXABLE = ("EQLLoss", "DropLoss", "EQLv2Loss", "FederatedLoss", "LongTailSeesawLoss", "SigmoidLoss", "CrossEntropyLoss")
LABELS, FOREGROUND = torch.tensor([0, 1, 2, 2, 3, 3]), torch.arange(4)


def make_head(loss="EQLLoss", **parts):
    narrow = dict(in_channels=2, roi_feat_size=2, fc_out_channels=16, num_classes=3)
    loss = loss if isinstance(loss, dict) else dict(type=loss)
    return build(dict(narrow, type="LongTailBBoxHead", loss_cls=loss, **parts), make_counts((5000, 500, 50)))


def step(head, features=None):
    torch.manual_seed(1)
    features = torch.randn(6, 2, 2, 2) if features is None else features
    return head.classification_losses(features, LABELS, torch.ones(6), FOREGROUND)[0]


@pytest.fixture(autouse=True)
def hub():
    return MessageHub.get_instance(f"test_mra_{len(MessageHub._instance_dict)}")


def test_mixing_follows_the_rectified_label():
    mixup = MODELS.build(MIXUP)
    mixup.set_counts(make_counts((50, 5000)))
    torch.manual_seed(0)
    labels = torch.arange(400) % 2
    mixed, pairs = mixup(torch.eye(2)[labels], labels)
    rare_first = (pairs.first == 0) & (pairs.second == 1)
    lam = mixed[rare_first, 0]
    assert lam.min() < 0.05 and lam.max() > 0.95  # one weight for each pair
    expected = torch.where(lam < 0.5, lam * 2 * 0.759747, 1 - (1 - lam) * 2 * 0.240253)
    torch.testing.assert_close(pairs.share[rare_first], expected)


def test_mixing_the_first_layers_outputs_equals_mixing_the_features():
    head, features = make_head(mixup=MIXUP), torch.randn(6, 2, 2, 2)
    found = step(head, features)["loss_mixed"]
    torch.manual_seed(1)
    mixed, pairs = head.mixup(features[:4].flatten(1), LABELS[:4])
    torch.testing.assert_close(found, head.loss_cls.mixed(head(mixed)[0], pairs).sum() / 6)


def test_mixed_losses_by_hand():
    eql = make_head(dict(type="EQLLoss", threshold=0.5)).loss_cls  # classes 1 and 2 are tail
    pairs = Pairs(torch.tensor([0]), torch.tensor([1]), torch.tensor([0.25]))
    logits = torch.tensor([[0, log(3), log(7)]])
    # Class 1 has its negative part although it is tail; class 2 is masked.
    assert eql.mixed(logits, pairs).item() == pytest.approx(log(2) - 0.75 * log(0.75) - 0.25 * log(0.25))
    softmax = terms_of(make_head("CrossEntropyLoss").loss_cls)
    expected = -0.25 * log(0.1) - 0.75 * log(0.2)
    assert softmax.mixed(torch.tensor([[1.0, 2, 3, 4]]).log(), pairs).item() == pytest.approx(expected)


def test_mutual_loss_by_hand():
    head = make_head(dict(type="EQLLoss", threshold=0.05), rml=RML)  # class 2 is tail
    for classifier, bias in ((head.fc_cls, 0), (head.rml.fc_cls, log(3))):
        classifier.weight.data.zero_()
        classifier.bias.data.fill_(bias)
    losses, both_ways = step(head), (0.75 - 0.5) * log(3)
    weighted_terms = 2 * 0.034107 + 2 * 0.275167 + 2 * 3 * 2.690725
    assert losses["loss_mutual"].item() == pytest.approx(both_ways * weighted_terms / 6, rel=1e-4)
    assert losses["loss_peer"].item() == pytest.approx(-(4 * log(0.75) + 12 * log(0.25)) / 6, rel=1e-5)


def test_the_mutual_loss_ramps_up(hub):
    head, values = make_head(rml=dict(RML, ramp=0.25)), []
    hub.update_info("max_iters", 400)
    for iteration in (0, 25, 100, 399):
        hub.update_info("iter", iteration)
        values.append(step(head)["loss_mutual"].item())
    assert values[-1] > 0 and values == pytest.approx([share * values[-1] for share in (0, 0.25, 1, 1)])


@pytest.mark.parametrize("loss", MIXABLE)
def test_where_the_gradients_go(loss):
    head, features = make_head(loss, mixup=MIXUP, rml=RML), torch.randn(6, 2, 2, 2, requires_grad=True)
    losses = step(head, features)
    reached = {}
    for name in ("loss_mixed", "loss_peer", "loss_mutual"):
        inputs = (features, head.fc_cls.weight, head.rml.fc_cls.weight)
        gradients = torch.autograd.grad(losses[name], inputs, retain_graph=True, materialize_grads=True)
        reached[name] = [bool(gradient.any()) for gradient in gradients]
        assert not gradients[0][4:].any()  # the background is neither mixed nor taught
    assert reached == dict(loss_mixed=[True, True, False], loss_peer=[False, False, True], loss_mutual=[True] * 3)


@pytest.mark.parametrize("loss", MIXABLE)
def test_mra_leaves_the_base_loss_and_its_statistics_alone(loss):
    alone, mra = make_head(loss), make_head(loss, mixup=MIXUP, rml=RML)
    mra.load_state_dict(alone.state_dict(), strict=False)
    for _ in range(2):
        assert step(alone)["loss_cls"] == step(mra)["loss_cls"]
    torch.testing.assert_close(dict(mra.loss_cls.state_dict()), dict(alone.loss_cls.state_dict()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("loss", MIXABLE)
def test_half_precision(loss, dtype):
    parts = dict(mixup=MIXUP, rml=RML, ahrl=dict(type="AHRL", num_clusters=2))
    head = make_head(loss, cls_predictor_cfg=dict(type="NormedLinear"), **parts)
    head.load_state_dict(head.state_dict())
    with torch.autocast("cpu", dtype):
        total = sum(value for name, value in step(head).items() if "loss" in name)
    total.backward()
    assert total.isfinite() and head.shared_fcs[0].weight.grad.isfinite().all()


def test_the_peer_starts_elsewhere_from_the_same_prior():
    head = make_head(rml=RML)
    assert not torch.equal(head.rml.fcs[0].weight, head.shared_fcs[0].weight)
    assert head.rml.fc_cls.bias.sigmoid().tolist() == pytest.approx([0.001] * 3)


@pytest.mark.parametrize("part", [dict(mixup=MIXUP), dict(rml=RML)])
@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        ("BAGSLoss", "groups sample"),
        (dict(type="SeesawLoss", num_classes=3), "LongTailSeesawLoss"),
        (dict(type="CrossEntropyLoss", use_sigmoid=True), "what its logits mean"),
    ],
)
def test_other_losses_are_refused_with_the_reason(loss, reason, part):
    with pytest.raises(UserError, match=reason):
        make_head(loss, **part)


def test_a_stock_roi_head_is_refused():
    model = build(model_config("mask_rcnn_r50_mra", model__roi_head__type="StandardRoIHead"))
    with pytest.raises(UserError, match="LongTailRoIHead"):
        losses_and_gradients(model, make_batch())


def test_the_other_layers_start_the_same_with_and_without_a_peer():
    with_peer, without = (build(model_config(f"mask_rcnn_r50_{name}")).state_dict() for name in ("mra", "baselinepp"))
    assert len(with_peer) > len(without)
    assert all(value.equal(with_peer[key]) for key, value in without.items())
