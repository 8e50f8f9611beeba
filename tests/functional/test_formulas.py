"""The papers' formulas, against values worked out by hand."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Bernoulli, Categorical, kl_divergence

from mra_mm.functional import bernoulli_kl, categorical_kl, class_balanced_weights, rectify_lambda

counts = st.integers(1, 10**7)
shares = st.floats(0, 1).map(lambda value: torch.tensor(value, dtype=torch.float64))


def test_the_rectified_label():
    lam = torch.tensor([0, 0.25, 0.5, 0.75, 1])
    assert rectify_lambda(lam, 50, 5000).tolist() == pytest.approx([0, 0.379873, 0.759747, 0.879873, 1], abs=1e-6)
    assert rectify_lambda(lam, 5000, 50).tolist() == pytest.approx([0, 0.120127, 0.240253, 0.620127, 1], abs=1e-6)
    assert rectify_lambda(0.49, 50, 5000, tau=2) == 1


@given(shares, shares, counts, counts)
def test_it_is_monotone_symmetric_and_favours_the_rarer_class(lam, other, a, b):
    label = rectify_lambda(lam, a, b)
    assert label + rectify_lambda(1 - lam, b, a) == pytest.approx(1, abs=1e-6)
    assert (label - rectify_lambda(other, a, b)) * (lam - other) >= -1e-6
    assert (label - lam) * (1 if a < b else -1) >= -1e-6
    assert abs(rectify_lambda(lam, a, a) - lam) < 1e-6 and abs(rectify_lambda(lam, a, b, tau=0) - lam) < 1e-6


def test_class_balanced_weights():
    expected = [0.034107, 0.275167, 2.690725]
    assert class_balanced_weights([5000, 500, 50]).tolist() == pytest.approx(expected, abs=1e-6)
    assert class_balanced_weights([5000, 500, 50, 0]).tolist() == pytest.approx([*expected, 0], abs=1e-6)
    assert class_balanced_weights([7]).tolist() == [1]
    assert class_balanced_weights([70, 1], eta=0).tolist() == [1, 1]


def test_millions_weigh_the_same_and_say_so():
    with pytest.warns(UserWarning, match=r"all equal.*0\.9999998"):
        assert class_balanced_weights([5_000_000, 1_000_000]).tolist() == [1, 1]
    head, tail = class_balanced_weights([5_000_000, 1_000_000], eta=0.9999998).tolist()
    assert tail / head == pytest.approx(3.4872, abs=1e-3)  # (1 - e^-1) / (1 - e^-0.2)


def test_the_divergences_pull_toward_a_detached_teacher():
    torch.manual_seed(0)
    own, teacher = torch.randn(2, 4, 5).mul(3).requires_grad_().unbind()
    for ours, kind, activation in (
        (categorical_kl, Categorical, lambda x: x.softmax(1)),
        (bernoulli_kl, Bernoulli, torch.sigmoid),
    ):
        torch.testing.assert_close(ours(own, teacher), kl_divergence(kind(logits=teacher), kind(logits=own)))
        gradient, to_teacher = torch.autograd.grad(ours(own, teacher).sum(), (own, teacher), allow_unused=True)
        torch.testing.assert_close(gradient, activation(own) - activation(teacher))
        assert to_teacher is None
