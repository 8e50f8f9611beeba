"""Loading a checkpoint in one of our calls never runs code from it, by any route."""

from functools import partial
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader
from mmengine.runner.checkpoint import load_from_local

import mra_mm
from mra_mm.compat.checkpoints import safe_loading
from mra_mm.engine import LongTailRunner, train
from mra_mm.engine import test as score
from mra_mm.errors import UserError
from tests.classification_cases import small_config


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "route", ["resume", "load_from", "test", "init_cfg", "zoo", "stock_loader", "own_runner", "load"]
)
def test_a_pickled_call_is_refused(tmp_path, folders, monkeypatch, route, zipped):
    file, marker = tmp_path / "checkpoints/zoo.pth", tmp_path / "ran"
    file.parent.mkdir()
    torch.save(dict(meta=dict(iter=1, extra=Touch(marker)), state_dict={}), file, _use_new_zipfile_serialization=zipped)
    # The file is in torch's download cache, so nothing is fetched.
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path))
    monkeypatch.setattr("mmengine.runner.checkpoint.get_torchvision_models", lambda: {"net": "file:///zoo.pth"})
    config = partial(small_config, "erm", folders, tmp_path)
    routes = {
        "resume": lambda: train(config(resume=True, load_from=str(file))),
        "load_from": lambda: train(config(load_from=str(file))),
        "test": lambda: score(config(load_from=str(file))),
        "init_cfg": lambda: train(config(**{"model.backbone.init_cfg": dict(type="Pretrained", checkpoint=str(file))})),
        "zoo": lambda: train(
            config(**{"model.backbone.init_cfg": dict(type="Pretrained", checkpoint="torchvision://net")})
        ),
        "stock_loader": safe_loading()(lambda: load_from_local(str(file), "cpu")),
        "own_runner": lambda: LongTailRunner.from_cfg(config(load_from="torchvision://net")).test(),
        "load": lambda: mra_mm.load(file),
    }
    with pytest.raises(
        (UserError, UnpicklingError) if route == "stock_loader" else UserError, match=r"run code|Weights only"
    ):
        routes[route]()
    assert not marker.exists()


def test_a_stock_checkpoint_resumes_and_its_config_text_never_runs(tmp_path, folders):
    train(small_config("erm", folders, tmp_path))
    checkpoint = torch.load(tmp_path / "epoch_1.pth")
    del checkpoint["meta"]["mra_mm"], checkpoint["meta"]["total_batch"]
    checkpoint["meta"].update(config=f"open({str(tmp_path / 'ran')!r}, 'w')", palette=np.arange(3), best=np.float64(1))
    checkpoint["message_hub"]["log_scalars"]["train/loss"] = HistoryBuffer([1.0], [1])
    torch.save(checkpoint, tmp_path / "epoch_1.pth")
    assert train(small_config("erm", folders, tmp_path, epochs=2, resume=True)).resume_step == 4
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04half", b"<html>Not found</html>", b"version https://git-lfs"])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.pth is damaged"), safe_loading():
        CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))
