"""Each loss against a case worked out by hand, and against mmdet's module where it has one."""

from math import exp, log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.detection.methods.losses import (
    BAGSLoss,
    DropLoss,
    EQLLoss,
    EQLv2Loss,
    FederatedLoss,
    LongTailSeesawLoss,
    SigmoidLoss,
)
from mra_mm.detection.methods.losses.base import hard_targets
from mra_mm.functional.federated import federated_classes
from mra_mm.functional.group_softmax import sample_others
from tests.detectors import make_counts

BACKGROUND = 3
# Three classes with the probabilities 1/2, 3/4 and 1/5. At a threshold of 0.05, only the last is tail.
SIGMOID_LOGITS = torch.tensor([[0, log(3), -log(4)]])


def counted(loss, sizes=(80, 18, 2)):
    loss.set_counts(make_counts(sizes))
    return loss


def per_roi(loss, logits, labels):
    return loss(logits.expand(len(labels), -1), torch.tensor(labels), reduction_override="none").tolist()


def minus_logs(*products):
    return pytest.approx([-log(product) for product in products], rel=1e-5)


def test_sigmoid():
    found = per_roi(counted(SigmoidLoss()), SIGMOID_LOGITS, [1, BACKGROUND])
    assert found == minus_logs(0.5 * 0.75 * 0.8, 0.5 * 0.25 * 0.8)


def test_eql_spares_the_tail_from_other_foreground_alone():
    found = per_roi(counted(EQLLoss(0.05)), SIGMOID_LOGITS, [0, 2, BACKGROUND])
    assert found == minus_logs(0.5 * 0.25, 0.5 * 0.25 * 0.2, 0.5 * 0.25 * 0.8)


def test_weights_and_divisor():
    loss = counted(EQLLoss(0.05, loss_weight=3))
    found = loss(SIGMOID_LOGITS.expand(2, -1), torch.tensor([0, 2]), torch.tensor([2.0, 0]), avg_factor=5)
    assert found.item() == pytest.approx(3 * 2 * log(8) / 5)


def test_droploss_keeps_tail_terms_as_often_as_the_foreground_is_tail():
    loss = counted(DropLoss(0.05))
    assert per_roi(loss, SIGMOID_LOGITS, [0, BACKGROUND]) == minus_logs(0.5 * 0.25, 0.5 * 0.25)
    assert per_roi(loss, SIGMOID_LOGITS, [2, BACKGROUND]) == minus_logs(0.5 * 0.25 * 0.2, 0.5 * 0.25 * 0.8)
    torch.manual_seed(0)
    weights = loss.term_weights(hard_targets(torch.tensor([0, 0, 1, 2] + [BACKGROUND] * 4000), 3))
    assert weights[4:].mean(0).tolist() == pytest.approx([1, 1, 0.25], abs=0.02)


def test_eqlv2_reweighs_by_the_earlier_steps_gradients():
    loss, logits = counted(EQLv2Loss()), torch.tensor([[0, log(3), -log(4), log(1 / 3)]])  # the background has 1/4
    assert per_roi(loss, logits, [0, BACKGROUND]) == minus_logs(0.5 * 0.25 * 0.8 * 0.75, 0.5 * 0.25 * 0.8 * 0.25)
    assert loss.pos_grad.tolist() == pytest.approx([0.5, 0, 0])
    assert loss.neg_grad.tolist() == pytest.approx([0.5, 1.5, 0.4])
    balanced, starved = (1 / (1 + exp(-12 * (ratio - 0.8))) for ratio in (1, 0))
    expected = 0.5**balanced * 0.75 ** (1 + 4 * (1 - starved)) * 0.8**starved * 0.75
    assert per_roi(loss, logits, [1]) == minus_logs(expected)
    assert loss.get_activation(logits)[0].tolist() == pytest.approx([0.5 * 0.75, 0.75 * 0.75, 0.2 * 0.75, 0.25])


def test_federated_trains_the_batchs_classes_and_the_drawn_ones():
    assert per_roi(counted(FederatedLoss(1)), SIGMOID_LOGITS, [1, 2, BACKGROUND]) == minus_logs(0.6, 0.05, 0.2)
    # A class without images is never drawn.
    assert per_roi(counted(FederatedLoss(2), (9, 0, 1)), SIGMOID_LOGITS, [2]) == minus_logs(0.5 * 0.2)


def test_federated_draws_by_the_root_of_the_image_count():
    torch.manual_seed(0)
    loss, present = counted(FederatedLoss(), (9, 1, 50)), torch.tensor([False, False, True])
    draws = torch.stack([federated_classes(present, loss.chances, 2) for _ in range(3000)])
    assert draws.float().mean(0).tolist() == pytest.approx([0.75, 0.25, 1], abs=0.03)


def test_seesaw():
    loss, logits = counted(LongTailSeesawLoss(p=0.5, q=2)), torch.tensor([[2.0, 4, 1, 3, 1]]).log()
    loss.cum_samples += torch.tensor([15.0, 100, 4, 0])
    # Class 1 is twice as likely as the label: 2². Class 2 has a quarter of its 16 samples: (1/4)^0.5.
    assert per_roi(loss, logits, [0, BACKGROUND]) == minus_logs(2 / (2 + 4 * 4 + 1 / 2) * 0.75, 0.25)
    assert loss.get_activation(logits)[0].tolist() == pytest.approx([1.5 / 7, 3 / 7, 0.75 / 7, 0.25])


def test_bags():
    loss = counted(BAGSLoss(thresholds=(10, 100)), (80, 10, 9))
    assert loss.groups.tolist() == [1, 1, 0]
    # Classes; the others of the groups; foreground and background. Class 2 has 3/4, classes 0 and 1 have 1/8 and 2/8.
    logits = torch.tensor([[1.0, 2, 3, 1, 5, 7, 4, 1]]).log()
    found = loss(logits.expand(3, -1), torch.tensor([1, 2, BACKGROUND]), avg_factor=3)
    groups = -log(3 / 4 * 1 / 4 * 1 / 4) / 3 - log(2 / 8 * 5 / 8 * 5 / 8) / 3
    assert found.item() == pytest.approx(groups - log(0.8 * 0.8 * 0.2) / 3)
    assert loss.get_activation(logits)[0].tolist() == pytest.approx([0.1, 0.2, 0.6, 0.2])


@given(st.integers(0, 1000), st.integers(1, 60), st.sampled_from([0.5, 1, 8]))
def test_bags_samples_its_ratio_of_others(seed, rois, ratio):
    torch.manual_seed(seed)
    members = torch.randint(12, (rois, 1)) == torch.arange(4)
    sampled = sample_others(members, ratio)
    assert sampled[members].all()
    assert sampled.sum(0).tolist() == [min(rois, own + int(ratio * own)) for own in members.sum(0).tolist()]


@pytest.mark.parametrize("name", ["SeesawLoss", "EQLV2Loss"])
def test_trains_like_mmdets_module(name):
    from mmdet.models import losses

    stock = getattr(losses, name)(num_classes=7)
    ours = counted(LongTailSeesawLoss() if name == "SeesawLoss" else EQLv2Loss(), [1] * 7)
    torch.manual_seed(0)
    for _ in range(5):
        logits = (3 * torch.randn(40, ours.get_cls_channels(7))).requires_grad_()
        labels = (torch.rand(40) ** 0.5 * 9).long().clamp(max=7)
        expected, found = (loss(logits, labels, torch.ones(40), avg_factor=40) for loss in (stock, ours))
        expected = sum(expected.values()) if isinstance(expected, dict) else expected
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in (found, expected)))
    torch.testing.assert_close(ours.get_activation(logits), stock.get_activation(logits.detach()))
    for key, value in ours.state_dict().items():
        torch.testing.assert_close(value, stock.state_dict()[key])


def test_mmdets_eqlv2_would_be_scored_with_a_softmax():
    """The reason that we have our own. A box head asks a loss for its activation only when this flag is set."""
    from mmdet.models.losses import EQLV2Loss

    assert not getattr(EQLV2Loss(), "custom_cls_channels", False)
