"""No good checkpoint is lost or spoilt."""

import errno
import shutil
from pathlib import Path

import pytest
import torch

from mra_mm.engine import test as score
from mra_mm.engine import train
from mra_mm.errors import UserError
from mra_mm.runs.folder import last_checkpoint
from tests.classification_cases import small_config
from tests.faults import Crash, with_fault
from tests.training_cases import assert_same_checkpoints, detector_config, write_config


@pytest.fixture
def config(tmp_path, folders):
    def make(method="erm", name="run", epochs=3, keep=3, **options):
        saving = {"default_hooks.checkpoint.interval": 1, "default_hooks.checkpoint.max_keep_ckpts": keep}
        return small_config(method, folders, tmp_path / name, epochs, **saving | options)

    return make


def saved(folder):
    return sorted(path.name for path in Path(folder).glob("*.pth*"))


def test_a_full_disk_leaves_the_only_checkpoint(config, tmp_path, monkeypatch):
    def put(self, content, path):
        Path(path).write_bytes(content[: 100 if "epoch_2" in str(path) else None])
        if "epoch_2" in str(path):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"epoch_2\.pth: No space left.*--resume"):
        patch.setattr("mmengine.fileio.backends.LocalBackend.put", put)
        train(config(keep=1))
    assert saved(tmp_path / "run") == ["epoch_1.pth"]
    assert train(config(keep=1, resume=True)).resume_step == 4
    train(config(name="whole"))
    assert saved(tmp_path / "run") == ["epoch_3.pth"]
    assert_same_checkpoints(tmp_path / "run/epoch_3.pth", tmp_path / "whole/epoch_3.pth")


def test_the_newest_checkpoint_is_found_without_its_pointer_and_after_a_move(tmp_path):
    assert last_checkpoint(tmp_path) is None
    for name in ("iter_9.pth", "iter_10.pth", "iter_11.pth.partial"):
        (tmp_path / name).touch()
    for pointer, expected in (("", "iter_10.pth"), ("/old/place/iter_9.pth", "iter_9.pth"), ("/ol", "iter_10.pth")):
        (tmp_path / "last_checkpoint").write_text(pointer)
        assert last_checkpoint(tmp_path) == str(tmp_path / expected)


@pytest.mark.parametrize("template", [None, "model-{:03d}.pt"])
def test_a_new_run_keeps_the_earlier_one(config, tmp_path, template):
    options = {"default_hooks.checkpoint.filename_tmpl": template, "stage2.train_cfg.max_epochs": 1}
    train(config("crt", epochs=2, **options))
    earlier = {path.read_bytes() for path in (tmp_path / "run").rglob("*.pt*")}
    train(config("crt", epochs=2, **options, **{"randomness.seed": 1}))
    (aside,) = (tmp_path / "run").glob("before_*")
    assert len(earlier) == 3
    assert {path.read_bytes() for path in aside.rglob("*.pt*")} == earlier
    assert "'seed': 0" in (aside / "resnet32_crt.py").read_text().replace("seed=", "'seed': ")


def test_going_back_sets_the_later_checkpoints_and_the_second_stage_aside(config, tmp_path):
    train(config("crt", **{"stage2.train_cfg.max_epochs": 1}))
    back = dict(resume=True, load_from=str(tmp_path / "run/epoch_1.pth"))
    second = train(config("crt", epochs=2, **back, **{"stage2.train_cfg.max_epochs": 1}))
    (aside,) = (tmp_path / "run").glob("replaced_*")
    assert (saved(aside), saved(aside / "stage2")) == (["epoch_2.pth", "epoch_3.pth"], ["epoch_1.pth"])
    assert (second.resume_step, second._load_from) == (0, str(tmp_path / "run/epoch_2.pth"))


def test_a_second_stages_checkpoint_resumes_that_stage(config, tmp_path):
    options = {"stage2.train_cfg.max_epochs": 2}
    train(config("lws", "whole", epochs=1, **options))
    train(config("lws", epochs=1, resume=True, load_from=str(tmp_path / "whole/stage2/epoch_1.pth"), **options))
    assert saved(tmp_path / "run") == []
    assert_same_checkpoints(tmp_path / "whole/stage2/epoch_2.pth", tmp_path / "run/stage2/epoch_2.pth")


def test_a_refused_start_or_a_test_changes_nothing_in_the_folder(config, tmp_path):
    train(config())
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir() if path.is_file()}
    with pytest.raises(UserError, match="num_classes"):
        train(config(**{"model.head.num_classes": 5}))
    score(config(load_from=str(tmp_path / "run/epoch_3.pth"), **{"test_evaluator.bins": 3}))
    assert {path: path.read_bytes() for path in before} == before


def test_a_config_inside_the_run_folder_is_not_replaced(config, tmp_path, command):
    file = Path(write_config(config(name="."), tmp_path / "mine"))
    file.write_text(text := "# my notes\n" + file.read_text())
    command("train", file)
    assert file.read_text() == text


def test_another_runs_best_checkpoint_survives_a_resume_from_it(config, tmp_path):
    best = {"default_hooks.checkpoint.save_best": "shots/ece", "default_hooks.checkpoint.rule": "greater"}
    train(config(name="other", epochs=1, **best))
    checkpoint = torch.load(tmp_path / "other/epoch_1.pth")
    checkpoint["message_hub"]["runtime_info"]["best_score"] = -1.0
    torch.save(checkpoint, tmp_path / "start.pth")
    train(config(resume=True, load_from=str(tmp_path / "start.pth"), **best, **{"train_cfg.val_interval": 1}))
    assert saved(tmp_path / "other") == ["best_shots_ece_epoch_1.pth", "epoch_1.pth"]
    assert len(list((tmp_path / "run").glob("best_*"))) == 1


@pytest.mark.parametrize("task", ["classification", "detection"])
def test_a_failed_validation_costs_no_training(task, config, tmp_path, scenes):
    def make(name, **options):
        options |= {"default_hooks.checkpoint.interval": 100, "train_cfg.val_interval": 2}
        if task == "detection":
            return detector_config(tmp_path / name, scenes, steps=3, **options)
        return config(name=name, **options)

    with pytest.raises(Crash):
        train(with_fault(make("run"), "crash_in_validation"))
    assert saved(tmp_path / "run") == ["iter_2.pth" if task == "detection" else "epoch_2.pth"]
    train(make("run", resume=True))
    whole = train(make("whole"))
    assert_same_checkpoints(last_checkpoint(tmp_path / "run"), last_checkpoint(tmp_path / "whole"))
    assert train(make("run", resume=True)).metrics == whole.metrics != {}


@pytest.mark.parametrize(
    ("fault", "message"), [("spoil_weights", "loss was not finite"), ("spoil_gradient", "not saved")]
)
@pytest.mark.parametrize("task", ["classification", "detection"])
def test_no_spoilt_checkpoint_replaces_a_good_one(task, fault, message, config, tmp_path, scenes):
    if task == "detection":
        cfg, step = detector_config(tmp_path / "run", scenes, **{"default_hooks.checkpoint.max_keep_ckpts": 1}), 3
    else:
        cfg, step = config(keep=1), 7
    with pytest.raises(UserError, match=message):
        train(with_fault(cfg, fault, step))
    (name,) = saved(tmp_path / "run")
    assert all(value.isfinite().all() for value in torch.load(tmp_path / "run" / name)["state_dict"].values())


def test_a_moved_run_folder_resumes(config, tmp_path):
    train(config(epochs=1))
    shutil.move(tmp_path / "run", tmp_path / "moved")
    assert train(config(name="moved", epochs=2, resume=True)).resume_step == 4
