import numpy as np
import pytest
from mmengine.dataset import BaseDataset, ClassBalancedDataset, ConcatDataset, RepeatDataset

from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts, count_classes
from mra_mm.longtail.groups import LVIS_THRESHOLDS, SHOT_THRESHOLDS, group_indices
from mra_mm.longtail.thresholds import EQL_THRESHOLDS, resolve_threshold
from tests.detectors import make_counts


class Listed(BaseDataset):
    """Each image is a list of labels, in which -9 is a crowd."""

    def __init__(self, images, classes=("a", "b", "c")):
        self.images = images
        super().__init__(metainfo=dict(classes=classes))

    def load_data_list(self):
        return [dict(instances=[dict(bbox_label=x, ignore_flag=x == -9) for x in own]) for own in self.images]

    def get_cat_ids(self, index):
        return self.images[index] or [0]


@pytest.mark.parametrize(
    "wrap",
    [
        Listed,
        lambda images: RepeatDataset(Listed(images), 3),
        lambda images: ClassBalancedDataset(Listed(images), 0.9),
        lambda images: ConcatDataset([RepeatDataset(Listed(images[:1]), 5).dataset, Listed(images[1:])]),
    ],
)
def test_stock_wrappers_do_not_change_the_counts(wrap):
    counts = count_classes(wrap([[0, 0, 1], [0, -9], []]))
    assert counts == ClassCounts(("a", "b", "c"), (0, 1, 2), (2, 1, 0), (3, 1, 0), 2)
    assert ClassCounts.from_dict(counts.to_dict()) == counts


@pytest.mark.parametrize(
    ("images", "classes", "message"),
    [
        ([[], [-9]], ("a",), "no labelled sample"),
        ([[3]], ("a", "b"), "label 3, but its 2 classes take 0 to 1"),
        ([[-1]], ("a",), "label -1"),
        ([[10**12]], (), "the limit is 100,000"),
    ],
)
def test_unusable_labels_are_named(images, classes, message):
    with pytest.raises(UserError, match=message):
        count_classes(Listed(images, classes))


def test_the_groups_edges():
    assert group_indices([0, 10, 11, 100, 101], LVIS_THRESHOLDS).tolist() == [0, 0, 1, 1, 2]
    assert group_indices([19, 20, 100, 101], SHOT_THRESHOLDS).tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("sizes", "tail"), [([900, 50, 30, 10, 10], 3), ([100, 99, 98] * 20, 0), ([5], 0), ([500, 500, 0], 1)]
)
def test_the_automatic_tail_holds_at_most_lviss_share(sizes, tail):
    counts = make_counts(sizes)
    assert (np.array(sizes) / counts.num_images < resolve_threshold("auto", counts, EQL_THRESHOLDS)).sum() == tail
