"""The intervals, in simulations whose true scores are known. tools/experiments/interval_coverage.py runs more."""

from importlib import import_module

import numpy as np
import pytest
from scipy.stats import binomtest

from mra_mm.evaluation.intervals import Measure, difference, image_weights, interval
from tests.training_cases import ROOT


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/experiments")
    return import_module("interval_coverage")


def of_one_class(outcomes):
    values = [[np.average(outcomes, weights=weights)] for weights in image_weights(len(outcomes))]
    return Measure(np.array(values), *[np.array([len(outcomes)])] * 2)


@pytest.mark.parametrize(("right", "images"), [(1, 1), (0, 1), (20, 20), (3, 10), (150, 400)])
def test_one_classs_interval_is_about_the_exact_binomial_one(right, images):
    exact = binomtest(right, images).proportion_ci()
    assert interval(of_one_class(np.arange(images) < right)) == pytest.approx(exact, abs=0.08 * (exact[1] - exact[0]))


def test_one_image_never_tells_two_models_apart_and_seeds_widen_a_difference():
    assert difference([of_one_class([0])], [of_one_class([1])])[1][0] < 0
    base, *seeds = (of_one_class(np.arange(400) < right) for right in (200, 200, 240, 280))
    assert difference([base], seeds[1:2])[1][0] > 0 > difference([base], seeds)[1][0]
    assert difference([base], seeds)[0] == pytest.approx(0.1)


def test_a_groups_interval_covers_its_true_accuracy_and_narrows(simulation):
    few, many = (simulation.simulate("classifier", 12, *each) for each in (((1, 5), 150), ((20, 40), 15)))
    assert few.covered >= 0.9 and many.width < few.width / 2
    assert 0.01 <= few.called_different <= 0.09


def test_a_groups_interval_covers_its_expected_ap(simulation):
    assert simulation.simulate("detector", 8, (1, 5), 30).covered >= 0.9
