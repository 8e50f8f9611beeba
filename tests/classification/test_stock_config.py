"""Each module alone in mmpretrain's own CIFAR config, on mmengine's own runner."""

import uuid
from pathlib import Path

import pytest
import torch

from mra_mm.engine import load_config
from mra_mm.engine.counts_hook import count_users
from mra_mm.errors import UserError

# isort: split
from mmengine.runner import Runner

LOSSES = ["SoftmaxLoss", "SoftmaxFocalLoss", "LDAMLoss", "LogitAdjustedLoss", "BalancedSoftmaxLoss"]
MODULES = {
    "MRMixup": {"model.train_cfg": dict(augments=dict(type="MRMixup"))},
    "RMLHead": {"model.head.type": "RMLHead"},
    **{name: {"model.head.loss": dict(_delete_=True, type=name, class_balanced=True)} for name in LOSSES},
}


def stock_runner(folders, work_dir, options, hooks=({"type": "ClassCountsHook"},)):
    (work_dir / "a.py").write_text('_base_ = "mmpretrain::resnet/resnet18_8xb16_cifar10.py"')
    data = dict(_delete_=True, type="CustomDataset", data_root=str(folders / "train"))
    data["pipeline"] = [dict(type="LoadImageFromFile"), dict(type="PackInputs")]
    small = {
        "custom_imports": dict(imports=["mra_mm.classification"]),
        "custom_hooks": list(hooks),
        "model.backbone": dict(base_channels=4, stem_channels=4),
        "model.head": dict(in_channels=32, num_classes=3),
        "data_preprocessor.num_classes": 3,
        "train_dataloader": dict(dataset=data, num_workers=0, collate_fn=dict(type="default_collate")),
        "train_cfg.max_epochs": 1,
        **dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator")),
        **dict(work_dir=str(work_dir), experiment_name=uuid.uuid4().hex, log_level="ERROR"),
    }
    cfg = load_config(Path(work_dir, "a.py"), small)
    cfg.merge_from_dict(options)
    return Runner.from_cfg(cfg)


@pytest.mark.parametrize("name", MODULES)
def test_a_module_trains_alone(tmp_path, folders, name):
    model = stock_runner(folders, tmp_path, MODULES[name]).train()
    assert type(model).__name__ == "ImageClassifier"
    (user,) = count_users(model)
    assert user.counts.images == (20, 6, 2)
    assert user._tables, "the module never read its counts"
    assert all(torch.isfinite(weights).all() for weights in model.parameters())


@pytest.mark.parametrize("name", ["MRMixup", "RMLHead", "BalancedSoftmaxLoss"])
def test_without_the_hook_it_stops_and_says_so(tmp_path, folders, name):
    with pytest.raises(UserError, match="ClassCountsHook"):
        stock_runner(folders, tmp_path, MODULES[name], hooks=()).train()
