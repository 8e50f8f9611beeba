import copy
import json

import pytest
import timm
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS
from safetensors.torch import load_file
from torch import nn

from mra_mm.backbones import TimmBackbone
from mra_mm.backbones.adapters import lift_width
from mra_mm.backbones.sources import find_source
from mra_mm.errors import UserError
from tests.timm_cases import TINY_CONVNEXT, TINY_VIT, VIT, tiny_vit, write_backbone

SWIN = dict(embed_dim=8, depths=[1, 1, 1, 1], num_heads=[1, 1, 1, 1])
MODELS_AND_WIDTHS = [
    ("convnext_atto", TINY_CONVNEXT, [8, 8, 16, 16]),
    ("resnet18", dict(channels=[8, 8, 16, 24]), [8, 8, 16, 24]),
    ("swin_tiny_patch4_window7_224", SWIN, [8, 16, 32, 64]),
]


def pretrained(folder, **entries):
    backbone = MODELS.build(tiny_vit(init_cfg=dict(type="Pretrained", checkpoint=str(folder)), **entries))
    backbone.init_weights()
    return backbone


@pytest.mark.parametrize("entries", [{}, dict(adapter_width=2), dict(size=84)], ids=str)
def test_it_starts_as_timms_own_model(vit_folder, entries):
    size = entries.get("size", 56)
    stock, images = timm.create_model(f"local-dir:{vit_folder}", True, img_size=size), torch.randn(2, 3, size, size)
    backbone = pretrained(vit_folder, **entries)
    torch.testing.assert_close(backbone(images)[0], stock(images))
    assert backbone.width == 16


@pytest.mark.parametrize(
    ("name", "arguments", "widths"), MODELS_AND_WIDTHS, ids=[each[0] for each in MODELS_AND_WIDTHS]
)
def test_maps_have_an_fpns_strides_and_every_weight_gets_a_gradient(name, arguments, widths):
    backbone = TimmBackbone(name, arguments, maps=True, norm_eval=True).train()
    maps = backbone(torch.randn(1, 3, 64, 96))
    assert [each.shape[1:] for each in maps] == [(own, 16 >> i, 24 >> i) for i, own in enumerate(widths)]
    assert backbone.map_widths() == widths
    sum(each.sum() for each in maps).backward()
    assert all(each.grad is not None for each in backbone.parameters())  # or several ranks would stop
    assert not any(each.training for each in backbone.modules() if isinstance(each, nn.BatchNorm2d))


def test_an_adapter_reads_what_the_mlps_norm_reads(vit_folder):
    plain, adapted = (pretrained(vit_folder, adapter_width=each).timm_model.blocks[0] for each in (None, 3))
    adapter, tokens = adapted["adapter"], torch.randn(2, 5, 16)
    nn.init.normal_(adapter.up.weight)
    nn.init.constant_(adapter.scale, 2)
    for each in (plain.ls2, adapted["ls2"]):
        nn.init.constant_(each.gamma, 0.25)
    halfway = tokens + plain.ls1(plain.attn(plain.norm1(tokens)))
    hidden = (nn.functional.layer_norm(halfway, (16,)) @ adapter.down.weight.T).clamp_min(0)
    torch.testing.assert_close(adapted(tokens), plain(tokens) + 0.5 * hidden @ adapter.up.weight.T)


def test_lifts_widths_are_the_published_ones():
    assert [lift_width(classes, 12) for classes in (2, 47, 48, 100, 365, 1000, 8142)] == [1, 1, 2, 4, 8, 32, 256]


@pytest.mark.parametrize(
    ("entries", "trained"),
    [
        (dict(frozen_blocks=3), ("blocks.3.", "norm.")),
        (dict(adapter_width=1, frozen_blocks=2), ("blocks.2.adapter.", "blocks.3.adapter.")),
        (dict(frozen_blocks=4), ()),
    ],
)
def test_a_peer_shares_what_is_frozen_and_that_runs_once(vit_folder, entries, trained):
    main, peer = (pretrained(vit_folder, **entries) for _ in range(2))
    for name, each in peer.timm_model.named_parameters():
        assert each.requires_grad == name.startswith(trained)
        each.data += each.requires_grad * torch.randn_like(each)
    alone, images, calls = copy.deepcopy(peer), torch.randn(2, 3, 56, 56), []
    main.lend_frozen(peer)
    assert all((a is b) != a.requires_grad for a, b in zip(main.parameters(), peer.parameters(), strict=True))
    for each in (main, peer):
        each.timm_model.blocks[1].register_forward_hook(lambda *_: calls.append(1))
    found = main.beside(peer, images)
    assert len(calls) == 1
    torch.testing.assert_close(found, (main(images), alone(images)))


def test_rates_fall_block_by_block():
    model = nn.ModuleDict(dict(backbone=MODELS.build(tiny_vit(frozen_blocks=1)), head=nn.Linear(16, 2)))
    cfg = dict(optimizer=dict(type="AdamW", lr=8.0, weight_decay=0.1), constructor="LayerwiseRates")
    groups = build_optim_wrapper(model, cfg | dict(paramwise_cfg=dict(layer_decay=0.5, head_lr=20))).param_groups
    settings = {each: (group["lr"], group["weight_decay"]) for group in groups for each in group["params"]}
    found = {name.removeprefix("backbone.timm_model."): settings.get(each) for name, each in model.named_parameters()}
    expected = {
        **{"pos_embed": None, "blocks.0.attn.qkv.weight": None, "blocks.1.attn.qkv.weight": (2, 0.1)},
        **{"blocks.2.mlp.fc1.bias": (4, 0), "blocks.3.mlp.fc2.weight": (8, 0.1), "norm.weight": (8, 0)},
        **{"head.weight": (20, 0.1), "head.bias": (20, 0)},
    }
    assert {name: found[name] for name in expected} == expected
    with pytest.raises(UserError, match="not decay"):
        build_optim_wrapper(model, cfg | dict(paramwise_cfg=dict(decay=0.5)))


def test_a_model_on_the_hub_is_described_by_its_config_and_loaded_from_there(vit_folder, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *file: asked.append(file) or vit_folder / file[1])
    source = find_source("hf-hub:someone/tiny")
    assert (source.model_name, source.checkpoint, source.mean) == (VIT, "hf://someone/tiny", [127.5, 102, 76.5])
    stored = load_file(vit_folder / "model.safetensors")
    torch.testing.assert_close(pretrained(source.checkpoint).timm_model.state_dict(), stored)
    assert asked == [("someone/tiny", "config.json"), ("someone/tiny", "model.safetensors")]
    assert find_source("timm/resnet18.a1_in1k").checkpoint is None and len(asked) == 2


def test_each_mistake_is_one_message(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("No route to host.\nand many more lines")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    monkeypatch.setattr("timm.models._hub.hf_hub_download", unreachable)
    other = write_backbone(tmp_path / "other", "convnext_atto", TINY_CONVNEXT)
    (write_backbone(tmp_path / "transformers") / "config.json").write_text(json.dumps(dict(model_type="vit")))
    mistakes = {
        r"Did you mean vit_small_patch14_dinov2\.lvd142m": lambda: find_source("small_patch14_dinov2"),
        "There is no folder": lambda: find_source("./nowhere"),
        "has no model.safetensors": lambda: find_source(str(tmp_path)),
        "transformers library": lambda: find_source(str(tmp_path / "transformers")),
        "Cannot download a/b from Hugging Face: No route to host. Check": lambda: find_source("a/b"),
        f"Cannot download {VIT}": MODELS.build(tiny_vit(init_cfg=dict(type="Pretrained"))).init_weights,
        "does not fit": lambda: pretrained(other),
        "Use ViTTokens": lambda: TimmBackbone(VIT, TINY_VIT, maps=True),
        "no weights called": lambda: TimmBackbone("resnet18.nothing"),
        "need a plain ViT": lambda: TimmBackbone("convnext_atto", TINY_CONVNEXT, adapter_width=2),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(UserError, match=message):
            mistake()


def test_patches_are_left_out_in_training_alone(vit_folder):
    backbone, images, tokens = pretrained(vit_folder, patch_drop=0.25), torch.randn(2, 3, 56, 56), []
    backbone.timm_model.blocks.register_forward_pre_hook(lambda _, inputs: tokens.append(inputs[0].size(1)))
    backbone.train()(images)
    torch.testing.assert_close(backbone.eval()(images), pretrained(vit_folder)(images))
    assert tokens == [1 + 12, 1 + 16]


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16], ids=str)
def test_the_cpus_other_kernels_give_timms_features(vit_folder, precision):
    stock, images = timm.create_model(f"local-dir:{vit_folder}", True), torch.randn(8, 3, 56, 56)
    with torch.no_grad(), torch.autocast("cpu", precision, enabled=precision != torch.float32):
        found, expected = pretrained(vit_folder)(images)[0], stock(images)
    assert (found - expected).norm() < (1e-5 if precision == torch.float32 else 0.03) * expected.norm()
