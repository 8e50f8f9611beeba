import pytest
import torch
from scipy import stats

from mra_mm.classification import MRMixup, PairMixup, Remix
from tests.classification_cases import with_counts


def swap_pair(augment, sizes, lam):
    """Mix a white sample of class 0 with a black one of class 1. Return the first one's input and label weights."""
    augment.draw = lambda size, device: (torch.tensor([1, 0]), torch.tensor([lam, lam]))
    inputs, scores = with_counts(augment, sizes)(torch.tensor([[1.0], [0.0]]), torch.eye(2))
    assert scores.sum(1).tolist() == pytest.approx([1, 1])
    return inputs[0, 0].item(), scores[0, 0].item()


@pytest.mark.parametrize(("lam", "rare", "frequent"), [(0.25, 0.379873, 0.120127), (0.75, 0.879873, 0.620127)])
def test_mr_mixup_moves_the_label_and_not_the_input(lam, rare, frequent):
    assert swap_pair(MRMixup(), (50, 5000), lam) == pytest.approx((lam, rare), abs=1e-6)
    assert swap_pair(MRMixup(), (5000, 50), lam) == pytest.approx((lam, frequent), abs=1e-6)
    assert swap_pair(MRMixup(tau=0), (5000, 50), lam) == pytest.approx((lam, lam))


@pytest.mark.parametrize(
    ("sizes", "lam", "share"),
    [((30, 10), 0.4, 0.0), ((30, 10), 0.6, 0.6), ((29, 10), 0.4, 0.4), ((10, 30), 0.6, 1.0), ((10, 30), 0.5, 0.5)],
)
def test_remix(sizes, lam, share):
    assert swap_pair(Remix(), sizes, lam) == pytest.approx((lam, share))


@pytest.mark.parametrize("alpha", [0.4, 1, 4.0])
def test_each_pair_draws_its_own_beta(alpha):
    torch.manual_seed(0)
    partner, lam = PairMixup(alpha).draw(5000, torch.device("cpu"))
    assert sorted(partner.tolist()) == list(range(5000))
    assert stats.kstest(lam, stats.beta(alpha, alpha).cdf).pvalue > 0.01


@pytest.mark.parametrize("cut_prob", [0.0, 0.5, 1.0])
def test_the_label_is_the_share_of_the_pixels(cut_prob):
    torch.manual_seed(0)
    scores = torch.eye(400)
    images, mixed = PairMixup(cut_prob=cut_prob)(scores[:, :, None, None].expand(-1, -1, 6, 8), scores)
    torch.testing.assert_close(images.mean((2, 3)), mixed)
    pasted = ((images == 0) | (images == 1)).flatten(1).all(1)
    assert pasted.float().mean().item() == pytest.approx(cut_prob, abs=0.07)
