import os

import pytest
import timm
import torch

from mra_mm.backbones import ViTTokens
from mra_mm.backbones.feature_cache import FeatureCache
from mra_mm.errors import UserError
from tests.timm_cases import TINY_CONVNEXT, TINY_VIT, VIT


@pytest.fixture(autouse=True)
def stored(monkeypatch, tmp_path):
    monkeypatch.setenv("MRA_MM_CACHE", str(tmp_path))
    return lambda: sorted((tmp_path / "features").glob("*"))


@pytest.fixture
def tokens_of(vit_folder):
    def build(**entries):
        backbone = ViTTokens(VIT, TINY_VIT, init_cfg=dict(type="Pretrained", checkpoint=str(vit_folder)), **entries)
        backbone.init_weights()
        return backbone.train()

    return build


def test_the_last_map_is_timms_tokens_row_by_row(tokens_of, vit_folder):
    stock, images = timm.create_model(f"local-dir:{vit_folder}", True, dynamic_img_size=True), torch.randn(2, 3, 28, 70)
    maps = tokens_of()(images)
    assert [each.shape for each in maps] == [(2, 16, 2, 5)] * 4 and not maps[0].allclose(maps[1])
    torch.testing.assert_close(maps[-1].flatten(2).mT, stock.forward_features(images)[:, 1:])
    assert tokens_of()(images[..., :1, :15])[0].shape == (2, 16, 1, 2)
    with pytest.raises(UserError, match="maps=True"):
        ViTTokens("convnext_atto", TINY_CONVNEXT)


def test_tokens_are_computed_once_for_the_same_weights_pixels_and_precision(tokens_of, stored):
    first, second, image, passes = tokens_of(cache_gb=1), tokens_of(cache_gb=1), torch.randn(1, 3, 28, 42), []
    second.timm_model.blocks[0].register_forward_hook(lambda *_: passes.append(1))
    torch.testing.assert_close(first(image), second(image), rtol=0, atol=0)
    torch.testing.assert_close(second(image), tokens_of()(image), rtol=1e-3, atol=1e-3)
    assert (len(passes), len(stored())) == (0, 1)
    second(image.flip(3))
    second(image.view(1, 3, 42, 28))
    with torch.autocast("cpu", torch.bfloat16):
        second(image)
    with torch.no_grad():
        second.timm_model.norm.bias += 1
    torch.testing.assert_close(second(image)[0], first(image)[0] + 1, rtol=1e-2, atol=1e-2)
    assert (len(passes), len(stored())) == (4, 5)


@pytest.mark.parametrize("entries", [dict(frozen=False), dict(frozen_blocks=3), dict(adapter_width=2)], ids=str)
def test_nothing_is_kept_of_a_network_that_learns_or_of_a_test(tokens_of, stored, entries):
    image = torch.randn(1, 3, 28, 28)
    assert tokens_of(cache_gb=1, **entries)(image)[-1].requires_grad
    tokens_of(cache_gb=1).eval()(image)
    assert not stored()


def test_a_full_cache_keeps_this_runs_files_and_drops_an_earlier_runs(stored):
    def fill(cache, keys):
        return [cache.fetch(key, lambda key=key: torch.full((250,), float(ord(key))))[0] for key in keys]

    assert fill(FeatureCache(3.5e-6), "abcde") == [*map(ord, "abcde")]
    assert [file.stem for file in stored()] == [*"abc"]
    for age, file in enumerate(stored()):
        os.utime(file, (age, age))
    fill(FeatureCache(3.5e-6), "axyz")
    assert [file.stem for file in stored()] == [*"axy"]


def test_a_damaged_or_unwritable_cache_gives_the_right_features(stored, tmp_path):
    cache, value = FeatureCache(1), torch.arange(5.0)
    cache.fetch("a", lambda: value)
    stored()[0].write_bytes(stored()[0].read_bytes()[:-3])
    assert cache.fetch("a", lambda: value).equal(value) and cache.fetch("a", None).equal(value)
    cache.folder = stored()[0] / "below a file"
    assert cache.fetch("b", lambda: value).equal(value)
