"""The code and the commands of docs/new_method.md, run as they are printed."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import mra_mm
from mra_mm.report.weight_map import weight_map
from mra_mm.runs.checkpoints import read_checkpoint
from tests.classification_cases import small_config
from tests.training_cases import ROOT

GUIDE = (ROOT / "docs/new_method.md").read_text()


@pytest.fixture
def guide(command):
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(code)
    return command


def test_a_loss_and_a_head_from_outside_work_in_every_command(guide):
    (commands,) = re.findall(r"```bash\n(.*?)```", GUIDE, re.DOTALL)
    printed = {words[1]: guide(*words[1:]) for words in map(shlex.split, commands.splitlines())}
    scores = json.loads(printed["test"])
    assert scores["shots/top1"] > 75
    assert "needs none of mra_mm's modules" not in printed["export"] and "imports my_methods" in printed["export"]
    page = json.loads(re.search(r'id="data">(.*?)</script>', Path("report.html").read_text())[1])
    prototypes = torch.load("exported/model.pth")["state_dict"]["head.prototypes"]
    assert page["runs"][0]["map"]["norm"] == pytest.approx(prototypes.norm(dim=1).tolist(), abs=1e-4)
    assert page["runs"][0]["scores"]["few"] == scores["shots/few"]

    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "use.py"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    mine, _, digit = done.stdout.splitlines()
    assert (mine, digit) == (f"work_dirs/mine {scores['shots/few']}", "0")


def test_they_also_work_under_mra(guide):
    options = {"model.type": "RMLClassifier", "model.mix": dict(type="MRMixup"), "train_cfg.max_epochs": 1}
    run = mra_mm.train("mine.py", options=options)
    assert not any("peer" in key for key in torch.load(mra_mm.export(run) / "model.pth")["state_dict"])


def test_the_box_loss_trains_and_exports_to_stock(guide, scenes):
    small = {f"{part}_dataloader.dataset": dict(train_images=40, val_images=21) for part in ("train", "val", "test")}
    options = {**small, "data_root": scenes, "train_cfg.max_iters": 2, "param_scheduler": []}
    run = mra_mm.train("my_detector.py", options=options, validate=False)
    assert "CrossEntropyCustomLoss" in (mra_mm.export(run, stock=True) / "config.py").read_text()


HEADS = """
import torch
from mmpretrain.models.heads import ClsHead
from mmpretrain.registry import MODELS
from mra_mm.classification import TauNormHead

@MODELS.register_module()
class DoubledHead(TauNormHead):
    def forward(self, feats):
        return super().forward(feats).square()

@MODELS.register_module()
class TaughtHead(ClsHead):
    training_only = ("helper",)

    def __init__(self, num_classes, in_channels, loss, helper=False, **kwargs):
        super().__init__(loss=loss, **kwargs)
        self.num_classes, self.last = num_classes, torch.nn.Linear(in_channels, num_classes)
        self.helper = torch.nn.Linear(in_channels, num_classes) if helper else None

    def forward(self, feats):
        return self.last(self.pre_logits(feats))

    def loss(self, feats, data_samples):
        helped = self._get_loss(self.helper(self.pre_logits(feats)), data_samples)["loss"]
        return dict(super().loss(feats, data_samples), loss_helper=helped)

@MODELS.register_module()
class MisdeclaredHead(TauNormHead):
    weights_by_class = "fc.wieght"
"""


def with_head(folders, **head):
    Path("other_heads.py").write_text(HEADS)
    return small_config("erm", folders, "run", custom_imports=dict(imports=["other_heads"]), **{"model.head": head})


def test_a_subclass_is_not_exported_as_its_parents_stock_form(command, folders):
    run, image = mra_mm.train(with_head(folders, type="DoubledHead")), folders / "test/1/0.png"
    assert mra_mm.load(mra_mm.export(run)).predict(image) == mra_mm.load(run).predict(image)
    assert "DoubledHead" in command("export", run, "--stock", "--force", fails=True)


def test_a_head_keeps_its_own_loss_and_an_export_drops_what_only_trains(command, folders):
    run = mra_mm.train(with_head(folders, type="TaughtHead", helper=True))
    assert "loss_helper" in next(run.glob("*/vis_data/scalars.json")).read_text()
    trained, exported = read_checkpoint(run / "epoch_1.pth"), torch.load(mra_mm.export(run) / "model.pth")
    assert trained["state_dict"].keys() - exported["state_dict"].keys() == {"head.helper.weight", "head.helper.bias"}
    norms = trained["state_dict"]["head.last.weight"].norm(dim=1).tolist()
    assert weight_map(trained, 3)["norm"] == pytest.approx(norms, abs=1e-4)


def test_a_wrong_declaration_stops_the_run_before_its_first_step(command, folders):
    with pytest.raises(mra_mm.UserError, match=r"MisdeclaredHead\.weights_by_class is 'fc\.wieght'"):
        mra_mm.train(with_head(folders, type="MisdeclaredHead"))


def test_a_module_that_is_not_found_is_named(command):
    Path("a.py").write_text('_base_ = "mra_mm::demo/digits_erm.py"\ncustom_imports = dict(imports=["nowhere"])')
    before = list(sys.path)
    assert "No module named 'nowhere'. Put your own module beside" in command("train", "a.py", fails=True)
    assert sys.path == before
