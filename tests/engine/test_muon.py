import copy

import pytest
import torch
from torch import nn

from mra_mm.engine import PeriodicMuon


def test_a_matrix_moves_about_as_far_along_each_direction_of_its_gradient():
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(size, 8))[0] for size in (8, 25))
    weight = nn.Parameter(torch.zeros(8, 25))
    optimiser = PeriodicMuon([weight], lr=0.5, period=2, weight_decay=0)
    for is_due in (False, True):
        weight.grad = left * torch.logspace(0, -1.5, 8) @ right.T
        optimiser.step()
        assert weight.any() == is_due
    # Two steps' rate is 1, and 0.2 times the root of the longer side is 1.
    torch.testing.assert_close(left.T @ weight.detach() @ right, -torch.eye(8), atol=0.35, rtol=0)


@pytest.mark.parametrize(("shape", "group"), [((9,), {}), ((5, 9), {}), ((9, 9), dict(muon=False))])
def test_all_else_gets_adamw(shape, group):
    ours, stock = (nn.Parameter(torch.ones(shape)) for _ in range(2))
    optimisers = PeriodicMuon([dict(params=[ours], **group)], lr=0.1), torch.optim.AdamW([stock], lr=0.1)
    for _ in range(3):
        ours.grad = stock.grad = torch.randn(shape)
        for each in optimisers:
            each.step()
    assert ours.equal(stock)


def test_it_goes_on_from_its_state_in_the_middle_of_a_period():
    def steps(weight, gradients, state=None):
        optimiser = PeriodicMuon([weight], period=3)
        optimiser.load_state_dict(copy.deepcopy(state or optimiser.state_dict()))
        for weight.grad in gradients:
            optimiser.step()
        return optimiser.state_dict()

    gradients, (whole, parts) = torch.randn(6, 9, 9), (nn.Parameter(torch.ones(9, 9)) for _ in range(2))
    steps(whole, gradients)
    steps(parts, gradients[4:], steps(parts, gradients[:4]))
    assert whole.equal(parts)
