"""`init`'s detectors on timm backbones and from earlier weights, from the config to the export."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import mra_mm
from mra_mm.detection import TASK
from mra_mm.engine import load_config, train
from mra_mm.own_data.timing import time_detector, time_tokens
from tests.own_data_cases import write_coco, write_squares
from tests.timm_cases import TINY_CONVNEXT, write_backbone
from tests.training_cases import assert_same_checkpoints, run_tool

ROWS = "roi_head.bbox_head.fc_cls.weight"
QUICK = {"model.test_cfg.rpn.max_per_img": 10, "model.test_cfg.rcnn.max_per_img": 5}


@pytest.fixture(autouse=True)
def small_images(monkeypatch):
    monkeypatch.setattr("mra_mm.own_data.token_plan.SMALLEST", 84)
    monkeypatch.setattr("mra_mm.own_data.token_plan.MOST_ENLARGED", 1)


def weights_of(run):
    return torch.load(Path(run, "last_checkpoint").read_text().strip())["state_dict"]


def best_names(run, root, count):
    found = mra_mm.load(run).predict([f"{root}/val{index}.png" for index in range(count)], min_score=0)
    return [[each["name"] for each in own["detections"]] for own in found]


def test_it_learns_a_class_of_one_image_exports_without_a_download_and_takes_a_new_class(command, init, vit_folder):
    backbone = shutil.copytree(vit_folder, "vit")
    cfg = init(write_squares("d", red=24, yellow=0, blue=1), "--backbone", backbone, **QUICK)
    cfg.merge_from_dict({"train_cfg.max_iters": 90, "param_scheduler": [], "work_dir": "first"})
    cfg.model.backbone.init_cfg = dict(type="Pretrained", checkpoint="vit")
    metrics = train(cfg).metrics
    assert metrics["lvis/bbox_AP50"] > 0.9 and metrics["lvis/bbox_APr"] > 0.4
    shutil.rmtree(backbone)
    names = best_names("first", "d", 4)
    assert [own[0] for own in names] == ["red", "red", "blue", "blue"] and "yellow" not in str(names)
    assert best_names(mra_mm.export("first"), "d", 4) == names
    assert "report.html" in command("report", "first")

    more = init(write_squares("more", blue=1, green=2, red=24), "--weights", "first", "--minutes", 0.1)
    before, after = weights_of("first"), weights_of(mra_mm.train(more, validate=False))
    assert [own[0] for own in best_names(more.work_dir, "more", 6)[::2]] == ["blue", "green", "red"]
    torch.testing.assert_close(after[ROWS][[0, 2]], before[ROWS][[2, 0]], atol=0.01, rtol=0)
    assert all(value.equal(after[key]) for key, value in before.items() if key.startswith(("neck", "rpn_head")))


def test_the_rows_start_from_the_whitened_means_of_the_true_boxes(init):
    options = {"train_cfg.max_iters": 1, "optim_wrapper.paramwise_cfg.head_lr": 1e-9, "model.backbone.cache_gb": 0}
    runner = train(init(write_squares("d", red=5, green=3, blue=2), **options, **QUICK))
    model, features, labels, channels = runner.model, [], [], []
    for item in map(runner.train_dataloader.dataset.__getitem__, range(10)):
        tokens = model.backbone(model.data_preprocessor(dict(inputs=[item["inputs"]]))["inputs"])
        truth = item["data_samples"].gt_instances
        features.append(model.roi_head.token_features(tokens[-1], F.pad(truth.bboxes.tensor, (1, 0)))[0].numpy())
        labels.append(int(truth.labels))
        channels.append(torch.cat(tokens, 1))
    features, labels = np.array(features, float), np.array(labels)
    means = np.array([features[labels == label].mean(0) for label in range(3)])
    scatter, centred = np.cov((features - means[labels]).T), means - means.mean(0)
    products = centred @ np.linalg.inv(16 * scatter / scatter.trace() + np.eye(16)) @ centred.T
    rows = F.normalize(model.roi_head.bbox_head.fc_cls.weight.detach())
    np.testing.assert_allclose(rows @ rows.T, products / np.sqrt(np.outer(*[products.diagonal()] * 2)), atol=1e-4)
    torch.testing.assert_close(
        model.neck.deviation, torch.cat(channels).std((0, 2, 3), correction=0), atol=1e-4, rtol=0
    )


def test_two_ranks_start_as_one_does_and_a_resumed_run_is_an_unbroken_one(command):
    config = mra_mm.init(write_squares("d", True, red=4, blue=1), mirror=True)
    options = QUICK | {"train_cfg.max_iters": 5, "default_hooks.checkpoint.interval": 3, "randomness.seed": 1}
    whole = mra_mm.train(config, options=options | {"param_scheduler": []}, validate=False)
    mra_mm.train(whole / "d.py", work_dir="late", resume=whole / "iter_3.pth")
    assert_same_checkpoints(whole / "iter_5.pth", "late/iter_5.pth")
    done = run_tool("dist_train.sh", whole / "d.py", 2, "--work-dir", "two")
    assert done.returncode == 0, done.stderr
    one, two = weights_of(whole), weights_of("two")
    for key in ("neck.mean", "roi_head.bbox_head.rml.means"):
        torch.testing.assert_close(one[key], two[key], atol=1e-4, rtol=0)


def test_real_steps_are_timed_and_leave_nothing_in_the_cache(command, monkeypatch, tmp_path):
    monkeypatch.setenv("MRA_MM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("mra_mm.own_data.timing.time_tokens", time_tokens)
    assert "at 84 pixels" in command("init", write_squares("d", True, red=2))
    assert not (tmp_path / "cache/features").exists()


def test_a_convolutional_backbone_gets_an_fpn_and_its_run_keeps_its_rows_by_name(init, monkeypatch):
    folder, once = write_backbone(Path("net"), "convnext_atto", TINY_CONVNEXT, 64), {"train_cfg.max_iters": 1}
    write_coco(Path("d/a.json"), Path("d"), [[1, 2]] * 5, {1: "a", 2: "b"})
    with monkeypatch.context() as patch:
        patch.setattr("mra_mm.own_data.timing.time_detector", time_detector)
        init("d", "--backbone", folder)
    run = mra_mm.train("my.py", work_dir="first", options=once, validate=False)
    write_coco(Path("e/a.json"), Path("e"), [[1, 2, 3]] * 5, {1: "new", 2: "b", 3: "a"})
    before, after = weights_of(run), weights_of(mra_mm.train(init("e", "--weights", run, **once), validate=False))
    for key, size in {"bbox_head.fc_cls": 1, "bbox_head.fc_reg": 4, "mask_head.conv_logits": 1}.items():
        old, new = (each[f"roi_head.{key}.weight"].unflatten(0, (-1, size)) for each in (before, after))
        torch.testing.assert_close(new[1:], old.flip(0), atol=1e-4, rtol=0)


def test_a_stock_checkpoint_keeps_its_softmax_and_its_background(command, init):
    stock = load_config("mra_mm::lvis/mask_rcnn_r50.py", dict(num_classes=2)).model
    stock.backbone.update(depth=18, init_cfg=None)
    stock.neck.in_channels = [64, 128, 256, 512]
    state, meta = TASK.build(TASK.stock_config(stock)).state_dict(), dict(dataset_meta=dict(classes=["a", "b"]))
    torch.save(dict(state_dict=state, meta=meta), "stock.pth")
    write_coco(Path("d/a.json"), Path("d"), [[1, 2, 3]] * 3, {1: "b", 2: "new", 3: "a"}, masks=False)
    cfg = init("d", "--weights", "stock.pth", **{"train_cfg.max_iters": 1, "model.train_cfg.rcnn.sampler.num": 4})
    cfg.train_dataloader.update(num_workers=0, persistent_workers=False)
    cfg.train_dataloader.dataset.pipeline[-2].short_sides = (32,)
    after = weights_of(mra_mm.train(cfg, validate=False))
    torch.testing.assert_close(after[ROWS][[2, 0, 3]], state[ROWS], atol=1e-3, rtol=0)
    for cause, checkpoint in {
        "Caffe's style": dict(state_dict={ROWS: state[ROWS]}, meta=meta | dict(cfg="backbone=dict(style='caffe')")),
        "no Faster or Mask R-CNN": dict(state_dict={"bbox_head.weight": state[ROWS]}, meta=meta),
        "no class names": dict(state_dict={ROWS: state[ROWS]}),
    }.items():
        torch.save(checkpoint, "other.pth")
        assert cause in command("init", "d", "--weights", "other.pth", fails=True)
