import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mra_mm import classification as ours
from mra_mm.errors import UserError
from tests.classification_cases import with_counts

SIZES = (5000, 500, 50)
N = torch.tensor(SIZES, dtype=torch.float64)
WEIGHTS = torch.tensor([0.034107, 0.275167, 2.690725], dtype=torch.float64)


def focal(logits, labels, gamma=2.0):
    ce = F.cross_entropy(logits, labels, reduction="none")
    return (1 - (-ce).exp()) ** gamma * ce


def ldam(logits, labels):
    margins = 0.5 * N**-0.25 / (N**-0.25).max()
    return F.cross_entropy(30 * (logits / 30 - F.one_hot(labels, 3) * margins), labels)


CASES = [
    (ours.SoftmaxLoss, {}, F.cross_entropy),
    (ours.SoftmaxFocalLoss, dict(gamma=2.0), lambda z, y: focal(z, y).mean()),
    (ours.LDAMLoss, {}, ldam),
    (ours.BalancedSoftmaxLoss, {}, lambda z, y: F.cross_entropy(z + N.log(), y)),
    (ours.LogitAdjustedLoss, dict(tau=1.5), lambda z, y: F.cross_entropy(z + 1.5 * N.log(), y)),
]
WEIGHTED = [
    (ours.SoftmaxLoss, dict(class_balanced=True), lambda z, y: F.cross_entropy(z, y, WEIGHTS)),
    (
        ours.SoftmaxFocalLoss,
        dict(class_balanced=True, gamma=2.0),
        lambda z, y: (focal(z, y) * WEIGHTS[y]).sum() / WEIGHTS[y].sum(),
    ),
]


@pytest.mark.parametrize(("kind", "options", "reference"), CASES + WEIGHTED)
@given(seed=st.integers(0, 999), scale=st.sampled_from([0.1, 3.0, 30.0]))
def test_value_and_gradient_equal_the_textbook_form(kind, options, reference, seed, scale):
    torch.manual_seed(seed)
    logits, labels = (scale * torch.randn(16, 3)).requires_grad_(), torch.randint(3, (16,))
    loss, expected = with_counts(kind(**options), SIZES), reference(logits.double(), labels)
    expected_gradient = torch.autograd.grad(expected, logits)
    for target in (labels, F.one_hot(labels, 3).float()):
        value = loss(logits, target, avg_factor=16)
        torch.testing.assert_close(value, expected.float(), rtol=1e-4, atol=1e-5)
        torch.testing.assert_close(torch.autograd.grad(value, logits), expected_gradient, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("kind", "options", "reference"), CASES)
def test_a_soft_target_costs_the_mix_of_its_labels(kind, options, reference):
    logits = torch.tensor([[2.0, -1.0, 0.5]])
    expected = sum(share * reference(logits.double(), torch.tensor([c])) for c, share in [(0, 0.3), (2, 0.7)])
    loss = with_counts(kind(**options), SIZES)
    assert loss(logits, torch.tensor([[0.3, 0.0, 0.7]])).item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("kind", [case[0] for case in CASES])
@pytest.mark.parametrize("sizes", [(7,), (10**7, 0, 1)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_hard_cases_stay_finite(kind, sizes, dtype):
    logits = torch.tensor([[300.0, -300.0, 0.0]], dtype=dtype)[:, : len(sizes)].requires_grad_()
    value = with_counts(kind(class_balanced=True), sizes)(logits, torch.tensor([0]))
    assert value.isfinite()
    assert torch.autograd.grad(value, logits)[0].isfinite().all()


def test_missing_or_wrong_counts_stop_the_loss():
    logits, labels = torch.zeros(1, 4), torch.tensor([0])
    with pytest.raises(UserError, match="needs the training set's class counts"):
        ours.LDAMLoss()(logits, labels)
    with pytest.raises(UserError, match="model has 4 classes and the training set has 3"):
        with_counts(ours.LDAMLoss(), SIZES)(logits, labels)


def test_new_counts_replace_the_old():
    loss, logits, labels = ours.BalancedSoftmaxLoss(), torch.zeros(1, 2), torch.tensor([0])
    assert [(-with_counts(loss, sizes)(logits, labels)).exp().item() for sizes in [(9, 1), (1, 3)]] == pytest.approx(
        [0.9, 0.25]
    )
