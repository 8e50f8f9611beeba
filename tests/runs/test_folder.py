"""A run's folder is the truth about the run, and nobody else trains in it."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import mra_mm
from mra_mm.engine import load_config
from mra_mm.own_data.machine import Machine
from mra_mm.runs.lock import locked
from tests.classification_cases import small_config
from tests.faults import with_fault
from tests.own_data_cases import write_classes
from tests.training_cases import start_tool, wait_until, write_config

EVERY_EPOCH = {"default_hooks.checkpoint.interval": 1, "train_cfg.val_interval": 1}


def train(config, epochs=1, **arguments):
    return mra_mm.train(config, options={"train_cfg.max_epochs": epochs}, **arguments)


def shown(run, **arguments):
    return json.loads(re.search(r'id="data">(.*?)</script>', mra_mm.write_report(run, **arguments).read_text())[1])[
        "runs"
    ][0]


@pytest.fixture
def project(command, monkeypatch):
    monkeypatch.setattr(Machine, "here", lambda: Machine(1, 10**10))
    write_classes(Path("photos"), dict(a=10, b=10))
    return mra_mm.init("photos", "my.py")


def test_a_folder_in_use_is_refused_until_its_process_is_killed(command, folders):
    cfg = small_config("erm", folders, "run", epochs=3, **EVERY_EPOCH)
    plain = write_config(cfg, Path("plain"))
    first = start_tool("train.py", write_config(with_fault(cfg, "wait_to_be_killed", 5), Path("slow")), log="log")
    try:
        assert wait_until(Path("run/waiting").exists, first), Path("log").read_text()
        before = sorted(Path("run").iterdir())
        for options in ([], ["--resume"]):
            assert f"in use: process {first.pid} on" in command("train", plain, *options, fails=True)
        assert sorted(Path("run").iterdir()) == before
        assert "top-1" in command("test", "run")
    finally:
        first.kill()
        first.wait()
    assert "top-1" in command("train", plain, "--resume")


def test_a_forked_worker_does_not_keep_the_lock_and_a_thread_does_not_share_it(tmp_path):
    def enter():
        with locked(tmp_path):
            pass

    reader, writer = os.pipe()
    with locked(tmp_path), ThreadPoolExecutor(1) as pool:
        enter()
        with pytest.raises(mra_mm.UserError, match="another thread"):
            pool.submit(enter).result()
        if (worker := os.fork()) == 0:
            os.read(reader, 1)
            os._exit(0)
    try:
        enter()
    finally:
        os.write(writer, b"x")
        os.waitpid(worker, 0)


def test_a_second_init_changes_neither_what_a_run_is_tested_on_nor_what_it_trains_on(project):
    run = train(project)
    scores, held_out = mra_mm.test(run), Path("my.held_out.json").read_text()
    mra_mm.init("photos", "my.py", seed=5, val_fraction=0.5, force=True)
    assert Path("my.held_out.json").read_text() != held_out
    assert mra_mm.test(run) == mra_mm.test("my.py", run / "epoch_1.pth") == scores
    for epochs in (2, 3):
        train(project, epochs, resume=True)
        assert torch.load(run / f"epoch_{epochs}.pth")["meta"]["mra_mm"]["counts"]["images"] == (8, 8)
        assert Path(load_config(run / "my.py").test_dataloader.dataset.dataset.only).read_text() == held_out
    train(project)  # a new run takes the new split, and the one that it sets aside keeps its own
    assert torch.load(run / "epoch_1.pth")["meta"]["mra_mm"]["counts"]["images"] == (5, 5)
    assert mra_mm.test(next(run.glob("before_*")) / "epoch_1.pth") == scores


def test_a_project_that_is_moved_goes_on(project, monkeypatch):
    scores, here = mra_mm.test(train(project)), Path.cwd()
    assert str(here) not in project.read_text()
    monkeypatch.chdir(shutil.move(here, here.with_name("it's elsewhere")))
    assert mra_mm.test("work_dirs/my") == scores
    assert (train("my.py", 2, resume=True) / "epoch_2.pth").is_file()


def test_the_config_that_ran_is_recorded_and_a_users_file_is_never_taken_or_replaced(command, folders):
    source = Path(write_config(small_config("tau_norm", folders, "run"), Path("a")))
    Path("run").mkdir()
    Path("run/a.py").write_text("raise SystemExit('mine')")
    run = mra_mm.train(source, options={"model.head.tau": 3.0})
    shutil.copy(source, "run/other.py")
    assert Path("run/a.py").read_text() == "raise SystemExit('mine')"
    assert mra_mm.load(run).module.head.tau == 3.0
    (run / json.loads((run / "run.json").read_text())["config"]).unlink()
    assert "is gone" in command("test", run, fails=True)


def test_an_old_folder_with_a_second_config_is_read_by_its_checkpoints_name(command, folders):
    cfg = small_config("tau_norm", folders, "run", experiment_name=None)
    run = mra_mm.train(write_config(cfg, Path("a")), options={"model.head.tau": 3.0})
    (run / "run.json").unlink()
    shutil.copy("a.py", run / "b.py")
    assert mra_mm.load(run).module.head.tau == 3.0


def test_the_report_shows_the_scores_of_the_checkpoint_that_it_names(command, folders):
    best = {"default_hooks.checkpoint.save_best": "shots/ece", "default_hooks.checkpoint.rule": "greater"}
    run = mra_mm.train(small_config("erm", folders, "run", epochs=8, **EVERY_EPOCH, **best))
    (kept,) = run.glob("best_*")
    last, first = shown(run), shown(run, best=True)
    assert kept.name != "best_shots_ece_epoch_8.pth"
    assert (last["scored_checkpoint"], first["scored_checkpoint"]) == ("epoch_8.pth", kept.name)
    assert last["scored_data"] == f"{folders} (test)"
    assert mra_mm.test(run, best=True)["shots/ece"] == first["scores"]["ECE"] > last["scores"]["ECE"]
    assert shown(run)["scores"] == last["scores"]
    exported, stored = (mra_mm.load(each).module.state_dict() for each in (mra_mm.export(run, best=True), kept))
    torch.testing.assert_close(exported, stored, rtol=0, atol=0)

    mra_mm.train(small_config("erm", folders, "run", epochs=9, **EVERY_EPOCH), resume=True, validate=False)
    behind = shown(run)
    assert behind["checkpoint"] == "epoch_9.pth" and behind["scored_checkpoint"].startswith("other weights")
    assert "save_best" in command(
        "predict", mra_mm.train(small_config("erm", folders, "b")), folders, "--best", fails=True
    )


def test_a_later_format_is_refused(command, folders):
    run = mra_mm.train(small_config("erm", folders, "run"))
    (run / "run.json").write_text('{"format": 3}')
    assert "has format 3" in command("test", run, fails=True)
