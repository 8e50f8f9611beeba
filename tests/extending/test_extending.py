"""What another project relies on: the packaged files, inheritance, the stack's own scripts and its logging."""

import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from mra_mm import CONFIG_ROOT
from tests.classification_cases import small_config
from tests.own_data_cases import write_coco
from tests.training_cases import ROOT, write_config


def run(*arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, *map(str, arguments)], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_model_index_lists_every_config():
    import modelindex

    index = CONFIG_ROOT / "model-index.yml"
    assert index.read_text() == runpy.run_path(ROOT / "tools/model_index.py")["index_text"](), (
        "run tools/model_index.py"
    )
    listed = {CONFIG_ROOT / model.config for model in modelindex.load(str(index)).models}
    assert listed == {file for file in CONFIG_ROOT.rglob("*.py") if "_base_" not in file.parts}


def test_the_wheel_holds_the_configs_and_the_reports_files(tmp_path):
    expected = set()
    for folder, inside in (("mra_mm", "mra_mm"), ("configs", "mra_mm/configs")):
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
        expected |= {f"{inside}/{file.relative_to(copy)}" for file in copy.rglob("*") if file.is_file()}
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in"):
        shutil.copy(ROOT / name, tmp_path)
    run("-c", f"import os, setuptools.build_meta as build; os.chdir({str(tmp_path)!r}); build.build_wheel('dist')")
    names = zipfile.ZipFile(*tmp_path.glob("dist/*.whl")).namelist()
    assert {name for name in names if ".dist-info" not in name} == expected


CLASSIFIER = """
_base_ = f"{__import__('mra_mm').CONFIG_ROOT}/demo/digits_mra.py"
train_cfg = dict(max_epochs=1)
"""
DETECTOR = """
_base_ = f"{__import__('mra_mm').CONFIG_ROOT}/demo/mask_rcnn_mra.py"
data = dict(_delete_=True, type="LongTailDetDataset", data_root=".", ann_file="a.json")
train_dataloader = dict(dataset=dict(data, pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(data, pipeline=_base_.test_pipeline, test_mode=True))
model = dict(roi_head=dict(bbox_head=dict(num_classes=2), mask_head=dict(num_classes=2)))
train_cfg = dict(max_iters=1)
param_scheduler = []
"""


@pytest.mark.parametrize(
    ("toolbox", "config", "score"),
    [("mmpretrain", CLASSIFIER, "shots/few"), ("mmdet", DETECTOR, "lvis/segm_APr")],
    ids=["cls", "det"],
)
def test_the_toolboxes_own_train_script_runs_a_child_config(tmp_path, monkeypatch, toolbox, config, score):
    script = Path(find_spec(toolbox).origin).parent / ".mim/tools/train.py"
    if not script.is_file():
        pytest.skip(f"this {toolbox} ships no train.py")
    monkeypatch.chdir(tmp_path)
    write_coco(tmp_path / "a.json", tmp_path, [[1, 2], [1]], {1: "a", 2: "b"})
    Path("child.py").write_text(config)
    assert score in run(script, "child.py")
    (checkpoint,) = Path("work_dirs/child").glob("*.pth")
    assert torch.load(checkpoint)["meta"]["mra_mm"]["counts"]["images"][0] > 1


def test_tensorboard_gets_the_losses_and_the_group_scores(command, folders):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    table = command("train", write_config(small_config("erm", folders, "run", epochs=2), Path("a")), "--tensorboard")
    logged = events.EventAccumulator(str(*Path("run").glob("*/vis_data"))).Reload()
    assert len(logged.Scalars("loss")) == 2
    assert f"{logged.Scalars('shots/few')[-1].value:.2f}" in table
    command("report", "run")  # the local back end, which the report reads, is still on
    assert '"loss":[[' in Path("report.html").read_text()


def test_the_toy_example_moves_the_boundary_toward_the_majority(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path / "a.png"), "--steps", "100"])
    runpy.run_path(ROOT / "examples/toy_boundaries.py", run_name="__main__")
    minority = {line.split(":")[0]: float(line.split()[-1][:-1]) for line in capsys.readouterr().out.splitlines()}
    assert all(minority[f"{name}, MR-mixup"] > minority[f"{name}, mixup"] for name in ("two moons", "circles"))
    assert (tmp_path / "a.png").stat().st_size > 10_000
