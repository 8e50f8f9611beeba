"""Importing us changes nobody else's results."""

import json
import subprocess
import sys

import pytest
from mmengine.hooks import CheckpointHook

from mra_mm.compat import private_names
from mra_mm.errors import UserError
from tests.training_cases import ROOT

OBSERVE = """
import json, logging, os, random, sys, warnings
import numpy as np, torch
from mmengine.config import Config
from mmengine.logging import HistoryBuffer
from mmengine.registry import DefaultScope
from mmengine.runner import CheckpointLoader, checkpoint
from PIL import Image

os.chdir(sys.argv[1])
os.makedirs("checkpoints")
torch.hub.set_dir(".")
meta = dict(config="a = 1", size=(1, 2))
hub = dict(log_scalars=dict(loss=[1.0]), runtime_info={}, resumed_keys=dict(loss=True))
torch.save(dict(meta=meta, message_hub=hub), "plain.pth")
torch.save([torch.ones(1)], "list.pth")
torch.save(dict(anything=range), "code.pth")
torch.save(dict(meta=meta, array=np.ones(1)), "checkpoints/zoo.pth")
torch.save(dict(meta=meta, message_hub=dict(hub, log_scalars=dict(loss=HistoryBuffer([1.0], [1])))), "stock.pth")
open("empty.pth", "w").close()

def outcome(function, *arguments):
    try:
        return repr(function(*arguments))
    except Exception as error:
        return repr(error)

def observe():
    files = "plain.pth list.pth code.pth empty.pth missing.pth".split()
    return dict(
        {file: outcome(CheckpointLoader.load_checkpoint, file) for file in files},
        url=outcome(checkpoint.load_from_http, "file:///zoo.pth"),  # it is in the download cache
        config=outcome(Config._get_cfg_path, "a.py", "b.py"),
        scope=repr(DefaultScope.get_current_instance()),
        random=repr((random.getstate(), np.random.get_state()[1].sum(), torch.get_rng_state().sum())),
        filters=[repr(each) for each in warnings.filters if "Bomb" in repr(each) or "Deformable" in repr(each)],
        torch=repr((torch.get_num_threads(), torch.is_grad_enabled())),
        stand_ins=[repr(each) for each in torch.serialization.get_safe_globals() if "mra_mm" in repr(each)],
    )

before = observe()
import mra_mm.detection, mra_mm.classification
imported = observe()
try:
    mra_mm.load("plain.pth")
except mra_mm.UserError:
    pass
called = observe()
json.dump([before, imported, called, CheckpointLoader.load_checkpoint("stock.pth")["meta"]], open("seen.json", "w"))
"""


def test_what_worked_or_failed_before_the_import_does_the_same_after_it(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", OBSERVE, tmp_path], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    before, imported, called, stock_meta = json.loads((tmp_path / "seen.json").read_text())
    assert "'config': 'a = 1'" in before["plain.pth"] and "FileNotFoundError" in before["missing.pth"]
    assert imported == before
    assert called == before
    assert stock_meta["config"] == "a = 1"


def test_a_foreign_loss_with_an_initial_bias_is_left_alone():
    import mra_mm.detection

    model = mra_mm.detection.TASK.build(dict(type="Shared2FCBBoxHead", in_channels=2, fc_out_channels=4, num_classes=3))
    model.loss_cls.initial_bias = -3.0
    model.init_weights()
    assert not model.fc_cls.bias.any()


def test_no_name_of_ours_hides_a_stock_one():
    import mra_mm.classification
    import mra_mm.detection  # noqa: F401

    # isort: split
    import mmdet.registry
    import mmpretrain.registry
    from mmengine import Registry

    registries = [
        each for own in (mmdet, mmpretrain) for each in vars(own.registry).values() if isinstance(each, Registry)
    ]
    ours = [
        (each, name)
        for each in registries
        for name, cls in each.module_dict.items()
        if cls.__module__.startswith("mra_mm")
    ]
    assert len(ours) > 50
    assert [name for each, name in ours if each.parent and name in each.parent.module_dict] == []


def test_a_missing_private_name_gives_the_supported_versions(monkeypatch):
    monkeypatch.delattr(CheckpointHook, "_save_best_checkpoint")
    with pytest.raises(UserError, match=r"CheckpointHook\._save_best_checkpoint.*mmengine 0\.10\.7"):
        private_names.check_private_names("engine")


def test_an_instance_attribute_counts_only_where_it_is_set():
    class Stock:
        def __init__(self):
            self._kept = self._only_read

    assert [private_names._has(Stock, name) for name in ("_kept", "_only_read")] == [True, False]


def test_the_supported_versions_are_those_that_we_install():
    import re

    pins = re.findall(r'"((?:onedl-)?mm[a-z]+)(?:-lite)?==([\d.]+)"', (ROOT / "setup.py").read_text())
    assert len(pins) == 8
    assert all(f"{name} {version}" in private_names.SUPPORTED for name, version in pins)
