from collections import Counter
from itertools import islice
from unittest.mock import patch

import pytest

from mra_mm.errors import UserError
from mra_mm.longtail.endless_samplers import RepeatFactorSampler, SeededInfiniteSampler

# Class 0 is in 10 of 10 annotated images, class 1 in 4, and class 2 in one. They have 28, 8 and 4 instances.
IMAGES = [[0, 1, 1, 2, 2, 2, 2]] + [[0, 1, 1]] * 3 + [[0] * 4] * 6 + [[]]


class Listed(list):
    def __init__(self, images=IMAGES):
        super().__init__(images)
        self.metainfo = {}

    def get_data_info(self, index):
        return {"instances": [{"bbox_label": label} for label in self[index]]}


def draws(sampler, count):
    return [(int(draw), draw.seed) for draw in islice(sampler, count)]


def test_an_image_takes_its_largest_factor():
    factors = RepeatFactorSampler(Listed(), threshold=0.625, seed=0).factors
    assert factors.tolist() == pytest.approx([2.5] + [1.25] * 3 + [1] * 7)


def test_instance_aware_factors():
    factors = RepeatFactorSampler(Listed(), threshold=0.625, instance_aware=True, seed=0).factors
    assert factors.tolist() == pytest.approx([2.5] + [(0.625 / (0.4 * 0.2) ** 0.5) ** 0.5] * 3 + [1] * 7)


def test_factors_are_rounded_at_random():
    sampler = RepeatFactorSampler(Listed(), threshold=0.625, seed=0)
    seen = Counter(map(int, islice(sampler, round(13.25 * 1000))))
    assert [seen[image] / 1000 for image in range(11)] == pytest.approx(sampler.factors.tolist(), abs=0.05)


def test_auto_repeats_the_tail_of_a_small_set():
    factors = RepeatFactorSampler(Listed([[0]] * 80 + [[1]] * 18 + [[2]] * 2), seed=0).factors
    assert (factors[:98] == 1).all() and (factors[98:] > 2).all()


def test_each_epoch_is_a_new_order_with_new_augmentation():
    found = draws(SeededInfiniteSampler(Listed(), seed=0), 22)
    first, second = ([index for index, _ in part] for part in (found[:11], found[11:]))
    assert sorted(first) == sorted(second) == list(range(11)) and first != second
    assert len({seed for _, seed in found}) == 22
    assert found != draws(SeededInfiniteSampler(Listed(), seed=1), 22)


@pytest.mark.parametrize("kind", [SeededInfiniteSampler, RepeatFactorSampler])
def test_ranks_share_out_one_stream(kind):
    whole = draws(kind(Listed(), seed=3), 60)
    for rank in range(3):
        with patch("mmengine.dataset.sampler.get_dist_info", return_value=(rank, 3)):
            assert draws(kind(Listed(), seed=3), 20) == whole[rank::3]


def test_a_count_is_not_a_threshold():
    with pytest.raises(UserError, match="fraction of the images"):
        RepeatFactorSampler(Listed(), threshold=10, seed=0)
