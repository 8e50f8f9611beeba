"""Small models, data and configs for the classification tests."""

import uuid

import cv2
import numpy as np
import torch

import mra_mm.classification  # noqa: F401
from mra_mm.engine import load_config
from mra_mm.engine.counts_hook import count_users
from mra_mm.longtail.counts import ClassCounts

# isort: split
from mmengine.registry import DefaultScope
from mmpretrain.registry import MODELS


def counts_of(sizes):
    labels = range(len(sizes))
    return ClassCounts(tuple(map(str, labels)), tuple(labels), tuple(sizes), tuple(sizes), sum(sizes))


def with_counts(part, sizes):
    for user in count_users(part):
        user.set_counts(counts_of(sizes))
    return part


def build_model(cfg, sizes):
    with DefaultScope.overwrite_default_scope("mmpretrain"):
        model = MODELS.build(cfg)
    model.init_weights()
    return with_counts(model, sizes)


def small_model(sizes=(5000, 500, 50), head=(), **entries):
    cfg = dict(
        type="LongTailClassifier",
        backbone=dict(type="CifarResNet", depth=8),
        neck=dict(type="GlobalAveragePooling"),
        head=dict(type="LinearClsHead", num_classes=len(sizes), in_channels=64, loss=dict(type="SoftmaxLoss"))
        | dict(head),
    )
    return build_model(cfg | entries, sizes)


def write_folders(root, sizes, side=8, test_size=2):
    """Class folders of noisy images whose brightness gives the class away."""
    random = np.random.default_rng(0)
    for split, split_sizes in dict(train=sizes, test=[test_size] * len(sizes)).items():
        for label, size in enumerate(split_sizes):
            (folder := root / split / str(label)).mkdir(parents=True)
            for index in range(size):
                image = random.integers(40, size=(side, side, 3)) + 200 * label // len(sizes)
                cv2.imwrite(str(folder / f"{index}.png"), image.astype(np.uint8))
    return root


def small_config(method, folders, work_dir, epochs=1, **options):
    """A shipped CIFAR config, with ResNet-8 on the 8-pixel images of `write_folders`."""
    small = {
        "folders": str(folders),
        "num_classes": len(list((folders / "train").iterdir())),
        "work_dir": str(work_dir),
        "experiment_name": uuid.uuid4().hex,
        "model.backbone.depth": 8,
        "train_cfg.max_epochs": epochs,
        "train_dataloader.batch_size": 8,
        "randomness.seed": 0,
        "log_level": "ERROR",
    }
    cfg = load_config(f"mra_mm::cifar_lt/resnet32_{method}.py", small | options)
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        if loader and loader.dataset.type == "InMemory":
            loader.dataset.pipeline = []
    return cfg


def assert_same_weights(model, other, **tolerance):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), **(tolerance or dict(rtol=0, atol=0)))
