import json

import numpy as np
import pytest

from mra_mm.errors import UserError
from mra_mm.longtail.subsets import long_tail_counts, long_tail_indices


@pytest.mark.parametrize(("classes", "totals"), [(10, [20431, 13996, 12406]), (100, [19573, 12608, 10847])])
def test_published_totals(classes, totals):
    assert [sum(long_tail_counts(50000 // classes, classes, ratio)) for ratio in (10, 50, 100)] == totals


def test_step_imbalance():
    assert long_tail_counts(5000, 10, 100, "step") == [5000] * 5 + [50] * 5


@pytest.mark.parametrize(("imbalance", "profile"), [(0.01, "exp"), (501, "exp"), (10, "linear")])
def test_impossible_cuts_are_refused(imbalance, profile):
    with pytest.raises(UserError, match=r"imbalance|profile"):
        long_tail_counts(500, 100, imbalance, profile)


def test_the_cut_follows_the_rule_and_leaves_the_global_generator_alone():
    labels, expected = np.tile([2, 0, 1], 40), []
    np.random.seed(0)
    for label, size in enumerate([40, 20, 10]):
        members = np.where(labels == label)[0]
        np.random.shuffle(members)
        expected += members[:size].tolist()
    np.random.seed(5)
    assert long_tail_indices(labels, 4).tolist() == expected
    assert np.random.rand() == np.random.RandomState(5).rand()


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_indices_are_the_standard_ones(real_data, name):
    standard = json.loads((real_data / "splits" / f"{name}_subsets.json").read_text())
    for ratio in (10, 100):
        assert long_tail_indices(standard["train_labels"], ratio).tolist() == standard["kept_indices"][str(ratio)]
