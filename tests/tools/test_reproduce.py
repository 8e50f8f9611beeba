import csv
import json
import re
import runpy
import signal
from pathlib import Path

import numpy as np
import pytest

from mra_mm.evaluation.tuning_part import tuning_fifth
from tests.classification_cases import write_folders
from tests.training_cases import ROOT, run_tool
from tools.experiments.sweep import results
from tools.experiments.sweep.runs import Run
from tools.experiments.sweep.sweep import Sweep
from tools.experiments.sweep.tables import EPOCHS, TABLES

# isort: split
from mmpretrain.datasets import CIFAR10


@pytest.fixture(scope="module")
def ten_classes(tmp_path_factory):
    return write_folders(tmp_path_factory.mktemp("ten"), [10] + [1] * 9)


def faulty_method(method, kind, step):
    hook = f"default_hooks.fault.type=FaultHook default_hooks.fault.kind={kind} default_hooks.fault.step={step}"
    return f"{method} custom_imports.imports=[mra_mm.classification,tests.faults] {hook}"


def small_table(tmp_path, ten_classes):
    data = ["--folders", f"cifar10={ten_classes}", "--imbalance", "10", "--depth", "8", "--seeds", "0", "1"]
    return ["main", *data, "--work-dir", str(tmp_path), "--results", str(tmp_path / "r.csv")]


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
    arguments = [*small_table(tmp_path, ten_classes), "--methods", "erm", "--epochs", "3", "--processes", "1"]
    main = runpy.run_path(ROOT / "tools/reproduce.py")["main"]
    assert main([*arguments, "--imbalance", "100"]) == 1  # the folders are not what the row would say
    assert main([*arguments, "--imbalance", "10"]) == 0
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    top1 = [json.loads(file.read_text())["top1"] for file in tmp_path.glob("*/scores.json")]
    assert (row["model"], row["epochs"], row["seeds"], row["published"]) == ("resnet8 (reduced)", "3", "2", "")
    assert [float(row["top1"]), float(row["spread"])] == pytest.approx([np.mean(top1), np.std(top1, ddof=1)], abs=0.01)
    monkeypatch.setattr("tools.experiments.sweep.sweep.train", None)
    assert main([*arguments, "--imbalance", "10"]) == 0


def test_a_run_stopped_by_its_budget_goes_on_to_the_same_scores(tmp_path, ten_classes):
    runs = [Run("cifar10", 10, "mra_drs", 0, epochs=3, depth=8, folders=str(ten_classes))]
    late = Sweep(runs, tmp_path / "stopped", deadline=0)
    assert late._report(runs[0]) and late.results() == []
    assert [path.name for path in tmp_path.glob("stopped/*/*.pth")] == ["epoch_1.pth"]
    resumed, whole = (Sweep(runs, tmp_path / name, deadline=float("inf")) for name in ("stopped", "whole"))
    assert resumed.train() == whole.train() == 0
    assert resumed.results() == whole.results() != []


def test_processes_share_the_runs_and_may_have_loader_workers(tmp_path, ten_classes):
    method = faulty_method("smote train_dataloader.num_workers=1", "wait_for_another_process", 0)
    options = ["--methods", method, "--epochs", "3", "--processes", "2"]
    done = run_tool("reproduce.py", *small_table(tmp_path, ten_classes), *options)
    assert done.returncode == 0 and "2 of 2 runs are finished" in done.stderr, done.stderr
    assert "start method" not in done.stderr


@pytest.fixture
def foreground():
    """A shell's background job ignores Ctrl-C, and so would the tool that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_every_run_and_keeps_the_finished_ones(tmp_path, ten_classes, foreground):
    endless = faulty_method("erm train_cfg.max_epochs=1000000", "press_ctrl_c", 1)
    options = ["--methods", "erm train_cfg.max_epochs=1", endless]
    done = run_tool("reproduce.py", *small_table(tmp_path, ten_classes), *options)
    assert done.returncode == 130 and "Traceback" not in done.stderr, done.stderr
    (row,) = results.read(tmp_path / "r.csv", results.SUMMARY_COLUMNS)
    assert (row["epochs"], row["seeds"]) == ("1", "1")


def test_a_failed_download_is_one_message_before_any_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(CIFAR10, "url", (tmp_path / "absent.tar.gz").as_uri())
    monkeypatch.chdir(tmp_path)
    main = runpy.run_path(ROOT / "tools/reproduce.py")["main"]
    assert main(["main", "--datasets", "cifar10", "--methods", "erm", "drs", "--results", "r.csv"]) == 1
    assert capsys.readouterr().err.count("Cannot get CIFAR-10") == 1
    assert not (tmp_path / "work_dirs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main", "--methods", "erm", "mra_dsr"], "no config at .*mra_dsr"),
        (["2", "--methods", "erm", "crt"], "_LT_test"),
    ],
)
def test_a_wrong_method_or_missing_data_stops_before_any_run(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.setattr(CIFAR10, "url", (tmp_path / "absent.tar.gz").as_uri())
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(ROOT / "tools/reproduce.py")["main"]([*arguments, "--results", "r.csv"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line) and not (tmp_path / "work_dirs").exists()


def test_arguments_are_checked_and_methods_may_be_spelt_as_in_the_paper():
    parse = runpy.run_path(ROOT / "tools/reproduce.py")["parse_arguments"]
    assert parse(["1", "--methods", "MRA-DRS model.rml=None"]).methods == ["mra_drs model.rml=None"]
    for wrong in (["--epochs", "2"], ["--seeds", "-1"], ["--seeds", str(2**32)], ["--methods", " "]):
        with pytest.raises(SystemExit):
            parse(["1", *wrong])


def test_the_protocols_epochs_are_those_of_the_configs(tmp_path):
    assert {name: Run(name, 10, "erm", 0).config(tmp_path).train_cfg.max_epochs for name in EPOCHS} == EPOCHS


def test_the_table_labels_reduced_rows_and_gives_the_untuned_part(tmp_path):
    run = dict.fromkeys(results.RUN_COLUMNS) | dict(dataset="cifar10", imbalance=100, method="erm", top1=9.0, ece=1.0)
    settings = [("resnet32", 200, 0, 10.0), ("resnet32", 200, 1, 13.0), ("resnet32", 90, 0, 5.0)]
    settings += [("resnet56", 200, 0, 6.0), ("resnet8", 200, 0, 7.0)]
    runs = [run | dict(zip(("model", "epochs", "seed", "top1_rest"), each, strict=True)) for each in settings]
    results.record(runs, tmp_path / "r.csv")
    header, _, *rows = ([*map(str.strip, line.split("|"))] for line in results.markdown(tmp_path / "r.csv").split("\n"))
    assert [(row[header.index("model")], row[header.index("rest")]) for row in rows] == [
        ("resnet32", "11.50"),
        ("resnet32 (reduced)", "5.00"),
        ("resnet56", "6.00"),
        ("resnet8 (reduced)", "7.00"),
    ]


def test_the_docs_table_is_that_of_the_recorded_runs(tmp_path):
    summary = Path(ROOT, "docs/results/cifar_lt.csv")
    runs = results.read(summary.with_stem("cifar_lt_runs"), results.RUN_COLUMNS)
    assert results.summarise(runs) == results.read(summary, results.SUMMARY_COLUMNS) != []
    assert results.markdown(summary) in Path(ROOT, "docs/cifar_results.md").read_text()
