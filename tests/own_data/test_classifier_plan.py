import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.own_data.classifier_plan import ClassifierPlan, TrainingSet, plan_classifier
from mra_mm.own_data.machine import Machine, Seconds
from mra_mm.own_data.methods import METHODS
from mra_mm.own_data.networks import ResNet, Timm

VIT = Timm("vit", {}, None, [], [], tuple(range(56, 225, 14)), 12, 14, 384)
CPU = Machine(1, 16 * 10**9)


def timer(speed=1.0, bf16_gain=1.0):
    def timed(plan):
        look = 3e-6 * plan.size**2 / speed / (bf16_gain if plan.cpu_precision == "bf16" else 1)
        passes = 0 if plan.method.tunes == "nothing" else 3 * (1 + plan.method.mixes + plan.method.has_peer)
        return Seconds(
            start=8, step=0.003 + passes * look * plan.batch * (1 - plan.patch_drop), save=1, look=look, read=0.002
        )

    return timed


def planned(counts, minutes, method="balanced-softmax", network=VIT, machine=CPU, side=300, **speeds):
    data = TrainingSet(np.array(counts), 100, side, np.ones(len(counts), bool))
    return plan_classifier(ClassifierPlan(network, method), data, machine, minutes, timer(**speeds))


@given(
    st.lists(st.integers(1, 3000), min_size=2, max_size=60),
    st.floats(1, 200),
    st.sampled_from(sorted(METHODS.keys() - {"frozen"})),
    st.sampled_from([VIT, ResNet(18)]),
    st.floats(1, 30),
)
def test_a_plan_takes_its_minutes_unless_more_would_be_wasted(counts, minutes, method, network, speed):
    plan = planned(counts, minutes, method, network, speed=speed)
    each, seen = timer(speed)(plan), plan.steps * plan.batch
    step = each.look * plan.batch * (1 + plan.method.mixes) if plan.freezes else each.step
    means = np.minimum(counts, plan.per_class).sum() * each.look if network is VIT else 0
    reads = sum(counts) + 100 if plan.workers is None else seen
    seconds = each.start + means + reads * each.read + plan.steps * step + plan.epochs // plan.saves_every * each.save
    assert seconds < 1.1 * 60 * minutes
    assert seconds > 0.85 * 60 * minutes or seen >= 10 * sum(counts)


def test_more_time_gives_larger_images_but_tiny_ones_are_enlarged_only_so_far():
    sizes = [planned([500] * 20, minutes).size for minutes in (1, 10, 1000)]
    assert sizes[0] == 56 < sizes[1] < sizes[2] == 224
    assert planned([500] * 20, 1000, side=8).size == 112


@pytest.mark.parametrize(("has_it", "gain", "expected"), [(True, 3, "bf16"), (True, 0.5, "fp32"), (False, 3, "fp32")])
def test_bf16_is_used_where_it_is_faster(has_it, gain, expected):
    assert planned([500] * 20, 4, machine=Machine(1, 10**10, 0, has_it), bf16_gain=gain).cpu_precision == expected


def test_too_little_time_trains_the_head_alone_and_too_little_memory_reads_from_files():
    assert planned([500] * 20, 0.25).freezes and not planned([500] * 20, 2).freezes
    assert planned([50] * 20, 100).workers is None
    assert planned([50] * 20, 100, machine=Machine(8, 10**6)).workers == 8
