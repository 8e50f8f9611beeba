import tracemalloc

import numpy as np
import pytest
from mmengine.dataset import Compose

from mra_mm.classification.transforms.long_images import with_trimming

# isort: split
from mmcv.transforms import CenterCrop
from mmpretrain.datasets.transforms import ResizeEdge

STEPS = [ResizeEdge(64), CenterCrop(56)]


@pytest.mark.parametrize("size", [(4, 900), (903, 8), (1, 300), (40, 60)])
def test_the_crop_is_the_same(size):
    image = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    ours, stock = (Compose(steps)(dict(img=image))["img"].astype(int) for steps in (with_trimming(STEPS), STEPS))
    assert np.abs(ours - stock).max() <= 1


def test_a_strip_is_never_enlarged_whole():
    tracemalloc.start()
    Compose(with_trimming(STEPS))(dict(img=np.zeros((1, 20_000, 3), np.uint8)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6  # whole, it is 246 MB
