"""Tiny timm models with random weights, which stand for pretrained ones."""

import json

import timm
import torch
from safetensors.torch import save_file

VIT = "vit_small_patch14_dinov2"
TINY_VIT = dict(embed_dim=16, depth=4, num_heads=2, init_values=1.0, img_size=56)
TINY_CONVNEXT = dict(depths=[1, 1, 1, 1], dims=[8, 8, 16, 16])


def write_backbone(folder, architecture=VIT, model_args=TINY_VIT, size=56):
    """A folder as timm saves one."""
    folder.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_file(
            timm.create_model(architecture, num_classes=0, **model_args).state_dict(), folder / "model.safetensors"
        )
    facts = dict(input_size=[3, size, size], mean=[0.5, 0.4, 0.3], std=[0.2, 0.2, 0.2])
    (folder / "config.json").write_text(
        json.dumps(dict(architecture=architecture, model_args=model_args, pretrained_cfg=facts | dict(num_classes=0)))
    )
    return folder


def tiny_vit(**entries):
    return dict(type="TimmBackbone", model_name=VIT, model_args=TINY_VIT) | entries
