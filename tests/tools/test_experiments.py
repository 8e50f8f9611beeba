"""The comparisons in tools/experiments run, share their budget between stages, and go on where they stopped."""

import csv
import json
from importlib import import_module
from pathlib import Path

import pytest
import torch

import mra_mm
from tests.own_data_cases import write_squares
from tests.training_cases import ROOT


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/experiments")
    yield import_module
    torch.set_flush_denormal(False)


def test_two_stages_share_one_budget(tool):
    comparison = tool("comparison")
    stages = comparison.stages_of(comparison.method_config("ahrl stage2.head.ahrl.margin=0.5", 600))
    assert [stage.train_cfg.max_iters for stage in stages] == [400, 200]
    assert stages[1].model.roi_head.bbox_head.ahrl.margin == 0.5


def test_a_perfect_classifier_scores_1(tool, tmp_path):
    features = tool("roi_features")
    data = features.RoIFeatures(features.ClassCounts(("a", "b"), (1, 2), (9, 1), (9, 1), 10), seed=0)
    labels = iter(own for _, own in data.test_images)
    assert data.average_precisions(lambda _: torch.eye(3)[next(labels), :2], 0.5, 20).tolist() == [1, 1]


def test_heads_learn_and_are_not_trained_twice(tool, tmp_path):
    rows = [
        dict(id=i, name=str(i), image_count=n, instance_count=n) for i, n in enumerate([900, 400, 50, 30, 5, 2] * 20)
    ]
    (tmp_path / "table.json").write_text(json.dumps(rows))
    arguments = [str(tmp_path / "table.json"), "--out", str(tmp_path / "a.csv"), "--steps", "600", "--seeds", "0"]
    for methods in (["mra"], ["mra", "ahrl"]):
        tool("compare_heads").main([*arguments, "--methods", *methods])
    runs = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [run["method"] for run in runs] == ["mra", "ahrl"]
    assert all(float(run["APf"]) > 20 for run in runs)


def test_heads_learn_from_a_detectors_stored_rois(tool, command):
    config = mra_mm.init(write_squares("d", red=12, blue=3))
    options = {"train_cfg.max_iters": 30, "param_scheduler": [], "model.test_cfg.rpn.max_per_img": 20}
    run = mra_mm.train(config, options=options, validate=False)
    arguments = [str(run), "d/val.json", "--out", "a.csv", "--steps", "100", "--seeds", "0"]
    tool("compare_on_photos").main([*arguments, "--methods", "seesaw_mra head.mixup.type=MemoryMixup"])
    (row,) = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert float(row["APr"]) > 10 and float(row["APc"]) > 10
