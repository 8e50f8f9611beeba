import csv
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from mra_mm.classification.reproduce import results
from mra_mm.classification.reproduce.runs import Run, tuning_fifth
from mra_mm.classification.reproduce.sweep import Sweep
from mra_mm.classification.reproduce.tables import TABLES
from tests.classification_cases import write_folders
from tests.runs import ROOT


@pytest.fixture(scope="module")
def ten_classes(tmp_path_factory):
    return write_folders(tmp_path_factory.mktemp("ten"), [10] + [1] * 9)


def test_every_row_of_every_table_is_a_config(tmp_path):
    runs = {Run(table.datasets[-1], 10, name, 0) for table in TABLES.values() for name in table.methods.split()}
    assert len({run.config(tmp_path).work_dir for run in runs}) >= len(runs) - 1  # one row has two names
    peer_alone = Run("cifar100", 10, "rml_focal_drs", 0).config(tmp_path).model
    assert (peer_alone.mix, peer_alone.rml.weighting, peer_alone.head.num_classes) == (None, "focal", 100)


def test_a_shorter_schedule_keeps_its_shape(tmp_path):
    cfg = Run("cifar10", 100, "mra_drs", 0, epochs=20).config(tmp_path)
    warm_up, steps = cfg.param_scheduler
    assert (warm_up.end, steps.milestones, cfg.train_dataloader.sampler.start_epoch) == (2, [16, 18], 16)


def test_the_fifth_is_every_fifth_image_of_each_class():
    assert np.flatnonzero(tuning_fifth(np.array([0, 1] * 7))).tolist() == [0, 1, 10, 11]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_tool_writes_means_and_never_repeats_a_run(tmp_path, ten_classes, monkeypatch, device):
    arguments = ["main", "--methods", "erm", "--seeds", "0", "1", "--epochs", "3", "--depth", "8", "--processes", "1"]
    arguments += [
        "--folders",
        f"cifar10={ten_classes}",
        "--work-dir",
        str(tmp_path),
        "--results",
        str(tmp_path / "r.csv"),
    ]
    main = runpy.run_path(ROOT / "tools/reproduce.py")["main"]
    assert main([*arguments, "--imbalance", "100"]) == 1  # the folders are not what the row would say
    assert main([*arguments, "--imbalance", "10"]) == 0
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    top1 = [json.loads(file.read_text())["top1"] for file in tmp_path.glob("*/scores.json")]
    assert (row["model"], row["epochs"], row["seeds"], row["published"]) == ("resnet8", "3", "2", "")
    assert [float(row["top1"]), float(row["spread"])] == pytest.approx([np.mean(top1), np.std(top1, ddof=1)], abs=0.01)
    monkeypatch.setattr("mra_mm.classification.reproduce.sweep.train", None)
    assert main([*arguments, "--imbalance", "10"]) == 0


def test_a_run_stopped_by_its_budget_goes_on_to_the_same_scores(tmp_path, ten_classes):
    runs = [Run("cifar10", 10, "mra_drs", 0, epochs=3, depth=8, folders=str(ten_classes))]
    late = Sweep(runs, tmp_path / "stopped", deadline=0)
    assert late._report(runs[0]) and late.results() == []
    assert [path.name for path in tmp_path.glob("stopped/*/*.pth")] == ["epoch_1.pth"]
    resumed, whole = (Sweep(runs, tmp_path / name, deadline=float("inf")) for name in ("stopped", "whole"))
    assert resumed.train() == whole.train() == 0
    assert resumed.results() == whole.results() != []


def test_the_docs_table_is_that_of_the_recorded_runs(tmp_path):
    summary = Path(ROOT, "docs/results/cifar_lt.csv")
    runs = results.read(summary.with_stem("cifar_lt_runs"), results.RUN_COLUMNS)
    assert results.summarise(runs) == results.read(summary, results.SUMMARY_COLUMNS) != []
    assert results.markdown(summary) in Path(ROOT, "docs/cifar_results.md").read_text()
