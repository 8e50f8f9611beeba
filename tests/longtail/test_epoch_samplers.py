from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.longtail.epoch_samplers import ClassBalancedSampler, DeferredSampler, ShuffleSampler, TemperedSampler


class Labels:
    def __init__(self, sizes):
        self.labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))

    def __len__(self):
        return len(self.labels)

    def instance_labels(self):
        return np.arange(len(self)), self.labels


def draws(make, ranks=1, epoch=0):
    """The (index, seed) pairs of all ranks, interleaved."""
    shares = []
    for rank in range(ranks):
        with mock.patch("mmengine.dataset.sampler.get_dist_info", return_value=(rank, ranks)):
            sampler = make()
        sampler.set_epoch(epoch)
        shares.append([(int(draw), draw.seed) for draw in sampler])
        assert len(shares[-1]) == len(sampler)
    return [draw for step in zip(*shares, strict=True) for draw in step]


@given(st.integers(1, 40), st.integers(1, 9), st.integers(0, 5))
def test_ranks_share_out_every_sample(size, ranks, epoch):
    indices, seeds = zip(*draws(lambda: ShuffleSampler(Labels([size]), seed=1), ranks, epoch), strict=True)
    assert sorted(indices[:size]) == list(range(size))
    assert size <= len(indices) < size + ranks
    assert len(set(seeds)) == len(seeds)


@given(st.sampled_from([2, 3, 4, 6]))
def test_balanced_ranks_split_one_plan(ranks):
    def make():
        return ClassBalancedSampler(Labels([50, 9, 1]), seed=1)

    assert draws(make, ranks) == draws(make)


def test_classes_and_their_members_are_drawn_evenly():
    data = Labels([8000, 0, 996, 4])
    indices = np.array([index for index, _ in draws(lambda: ClassBalancedSampler(data, seed=0))])
    np.testing.assert_allclose(np.bincount(data.labels[indices]), [3000, 0, 3000, 3000], rtol=0.05)
    rare = np.unique(indices[data.labels[indices] == 3], return_counts=True)[1]
    np.testing.assert_allclose(rare, [750] * 4, rtol=0.15)


def test_deferred_sampling_switches_at_its_epoch():
    data = Labels([90, 10])
    for epoch, kind in [(2, ShuffleSampler), (3, ClassBalancedSampler), (4, ClassBalancedSampler)]:
        expected = draws(lambda: kind(data, seed=7), epoch=epoch)  # noqa: B023
        assert draws(lambda: DeferredSampler(data, start_epoch=3, seed=7), epoch=epoch) == expected


def test_neighbouring_seeds_do_not_share_epochs():
    data = Labels([50])
    assert draws(lambda: ShuffleSampler(data, seed=0), epoch=1) != draws(lambda: ShuffleSampler(data, seed=1), epoch=0)


@given(st.lists(st.integers(0, 60), min_size=1, max_size=12).filter(any), st.floats(0, 1), st.integers(1, 400))
def test_tempered_draws_give_each_class_its_share_and_repeat_no_image_early(sizes, power, images):
    labels = (dataset := Labels(sizes)).labels
    times = np.bincount(list(TemperedSampler(dataset, power, seed=1, images=images)), minlength=len(labels))
    shares = np.array([size**power if size else 0 for size in sizes])
    assert times.sum() == images
    assert np.abs(np.bincount(labels, times, len(sizes)) - images * shares / shares.sum()).max() < 1 + 1e-6
    assert all(np.ptp(times[labels == label]) <= 1 for label in set(labels))
