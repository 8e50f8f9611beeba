import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.longtail.subsets import images_for_means
from mra_mm.own_data.machine import Machine, Seconds
from mra_mm.own_data.networks import Timm
from mra_mm.own_data.token_plan import Objects, TokenPlan, plan_tokens

VIT = Timm("vit", {}, None, [], [], (), 12, 14, 384)


def timed(plan):
    area = (plan.size / 448) ** 2
    return Seconds(10, 0.03 + 0.03 * area, 1, 0.4 * area, 0.005)


def plan(images, minutes, side=0.1, long_side=1000, mirror=False, new=10, **draft):
    owners = np.arange(images)
    data = Objects(owners, owners % 10, owners % 10 < new, np.full(images, side), images, long_side, 0.75, mirror)
    return plan_tokens(TokenPlan(VIT, **draft), data, Machine(1, 10**10), minutes, timed)


def test_the_size_follows_the_objects_within_the_images_and_the_time():
    assert [plan(100, 60, side).size for side in (0.5, 0.1, 0.05, 0.001)] == [224, 420, 840, 896]
    assert plan(100, 60, 0.05, long_side=280).size == 420
    assert 224 < plan(1000, 15, 0.05).size < plan(1000, 30, 0.05).size < 840


@pytest.mark.parametrize(("images", "mirror"), [(300, False), (300, True), (3000, False), (30_000, False)])
def test_a_simulated_run_takes_its_minutes(images, mirror):
    own, random, seen = plan(images, 3 if images == 300 else 10, mirror=mirror), np.random.default_rng(0), set()
    owners, each = np.arange(images), timed(own)
    first = images_for_means(owners, owners % 10, own.per_class)
    for image in [*first, *np.concatenate([random.permutation(images) for _ in range(20)])[: own.steps]]:
        seen.add((image, mirror and random.integers(2)))
    seconds = each.start + len(seen) * each.look + own.steps * (each.step + each.read) + 3 * each.save
    assert seconds / 60 == pytest.approx(own.minutes, rel=0.05) == pytest.approx(3 if images == 300 else 10, rel=0.05)


def test_a_few_seconds_add_a_class_at_the_earlier_size_and_leave_the_boxes():
    added = plan(1000, 0.3, new=1, weights="a.pth", size=448)
    assert (added.size, added.freezes) == (448, True) and added.minutes <= 0.3


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 4))), st.none() | st.integers(1, 5))
def test_each_class_is_shown_as_often_as_asked_or_as_it_can_be(pairs, most):
    images, labels = np.array(pairs, int).reshape(-1, 2).T
    chosen = set(images_for_means(images, labels, most))
    wanted = {label: min(len(set(images[labels == label])), most or 99) for label in labels}
    assert all(len(chosen & set(images[labels == label])) >= count for label, count in wanted.items())
    assert len(chosen) <= sum(wanted.values())
