"""Every shipped config trains and validates, with narrow layers on a few generated images."""

import uuid

import pytest
import timm

from mra_mm import CONFIG_ROOT
from mra_mm.backbones.adapters import lift_width
from mra_mm.backbones.sources import outline
from mra_mm.engine import load_config, train
from mra_mm.engine.stages import final_stage
from tests.own_data_cases import write_coco

CONFIGS = sorted(str(file.relative_to(CONFIG_ROOT)) for file in CONFIG_ROOT.rglob("*.py") if "_base_" not in file.parts)
CLASSES = 3
NARROW = dict.fromkeys(("in_channels", "out_channels", "feat_channels", "conv_out_channels", "fc_out_channels"), 8)


def nodes(cfg):
    if isinstance(cfg, dict):
        yield cfg
    for child in list(cfg.values()) if isinstance(cfg, dict) else cfg if isinstance(cfg, list | tuple) else ():
        yield from nodes(child)


def shrink_tokens(model):
    model.backbone.update(model_args=dict(embed_dim=8, depth=1, num_heads=1), init_cfg=None)
    model.neck.in_channels, model.roi_head.bbox_head.token_channels = 32, 8


def shrink_model(model, detector):
    backbone, stages = model.backbone, model.backbone.get("num_stages", 4)
    if backbone.type == "CifarResNet":
        backbone.depth = 8
    elif backbone.type == "ViTTokens":
        assert timm.is_model_pretrained(backbone.model_name)
        width = outline(backbone.model_name, {}).embed_dim
        assert model.neck.in_channels == 4 * model.roi_head.bbox_head.token_channels == 4 * width
    elif backbone.type == "TimmBackbone":
        assert timm.is_model_pretrained(backbone.model_name)
        if "adapter_width" in backbone:
            assert backbone.adapter_width == lift_width(model.head.num_classes, 12)
        backbone.update(model_args=dict(embed_dim=8, depth=1, num_heads=1, patch_size=8), size=32, init_cfg=None)
    else:
        widest = 32 * (4 if backbone.get("depth", 10) >= 50 else 1)
        stated = model.neck.in_channels[0] * 8 if detector else model.head.in_channels
        assert stated == widest * backbone.get("base_channels", 64) // 4
        backbone.update(base_channels=4, stem_channels=4, init_cfg=None)
        if not detector:
            model.head.in_channels = widest
    if detector:
        for node in nodes([model.neck, model.rpn_head, model.roi_head]):
            node.update({key: 8 for key in NARROW if key in node})
        if backbone.type == "ViTTokens":
            shrink_tokens(model)
        else:
            model.neck.in_channels = [widest // 8 << stage for stage in range(stages)]
    for node in nodes(model):
        node.update({key: value for key, value in dict(num_classes=CLASSES, max_per_img=20).items() if key in node})


def shrink_data(loader, folders, root):
    for node in nodes(loader.dataset):
        kind = node.get("type")
        node.update(
            {key: value for key, value in dict(scale=40, crop_size=32, short_sides=(48,)).items() if key in node}
        )
        if kind in ("LongTailDetDataset", "ScenesDataset"):
            node.update(type="LongTailDetDataset", data_root=str(root), ann_file="a.json", data_prefix=dict(img=""))
            node.pop("split", None)
        elif kind in ("CIFARLT", "DigitsLT"):
            node.update(type="CIFARLT", folders=str(folders), num_classes=CLASSES, split="test")
        elif kind == "ImageList":
            node.update(data_root=str(folders), ann_file=str(root / "list.txt"), num_classes=CLASSES)
        elif kind == "LabelledImages":
            node.update(source=str(folders / "test"))
    loader.update(num_workers=0, persistent_workers=False, pin_memory=False)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_takes_a_step(name, tmp_path, folders):
    write_coco(tmp_path / "a.json", tmp_path, [[1, 2, 3], [1]], {1: "a", 2: "b", 3: "c"})
    (tmp_path / "list.txt").write_text("test/0/0.png 0\ntest/0/1.png 0\ntest/1/0.png 1\ntest/2/0.png 2")
    cfg = load_config(f"mra_mm::{name}", dict(work_dir=str(tmp_path), experiment_name=uuid.uuid4().hex))
    detector = cfg.default_scope == "mmdet"
    shrink_model(cfg.model, detector)
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        shrink_data(loader, folders, tmp_path)
    for stage in filter(None, (cfg, cfg.get("stage2"))):
        stage.train_cfg["max_iters" if detector else "max_epochs"] = 1
    cfg.update(log_level="ERROR", auto_scale_lr=None, randomness=dict(seed=0))
    if not detector and cfg.model.backbone.type != "CifarResNet":
        cfg.train_dataloader.batch_size = 8
    for scheduler in nodes([cfg.param_scheduler, cfg.get("stage2", {}).get("param_scheduler")]):
        if scheduler["type"] == "CosineAnnealingLR":
            scheduler.update(T_max=100, end=1000)  # by default it ends with the run, which is now before it begins

    runner = train(cfg)
    assert runner.iter == 1
    assert 0 < runner.message_hub.get_scalar("train/loss").current() < 1e4
    assert type(runner.model).__name__ == final_stage(cfg).model.type
    assert any(key.endswith("/bbox_APr" if detector else "/few") for key in runner.metrics)
