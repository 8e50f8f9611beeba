import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.ops.batch_augment import box_mask, crop_and_flip


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 4), st.integers(0, 99))
def test_crop_and_flip_equals_slicing_each_image(height, width, padding, seed):
    torch.manual_seed(seed)
    images = torch.randint(1, 256, (6, 3, height, width), dtype=torch.uint8)
    top, left = torch.randint(2 * padding + 1, (2, 6))
    flip = torch.rand(6) < 0.5
    for i, image in enumerate(crop_and_flip(images, padding, top, left, flip)):
        expected = F.pad(images[i], [padding] * 4)[:, top[i] : top[i] + height, left[i] : left[i] + width]
        assert torch.equal(image, expected.flip(2) if flip[i] else expected)


def test_box_mask_is_half_open_and_clipped():
    mask = box_mask(*torch.tensor([[-1], [1], [1], [9]]), height=2, width=3)
    assert mask.int().tolist() == [[[[0, 1, 1], [0, 0, 0]]]]
