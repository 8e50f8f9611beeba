"""Jobs of two ranks, started as users start them. MRA_MM_KILLS sets how often the one run is killed."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import torch

from mra_mm.engine import train
from mra_mm.runs.folder import last_checkpoint
from tests.classification_cases import small_config
from tests.training_cases import assert_same_checkpoints, free_port, run_tool, start_tool, wait_until, write_config

EVERY_EPOCH = {"default_hooks.checkpoint.interval": 1, "log_level": "INFO"}


def test_two_nodes_with_their_own_folders_resume_from_one_state_or_stop(tmp_path, folders):
    train(small_config("erm", folders, tmp_path / "0", epochs=2, **EVERY_EPOCH))
    config = write_config(small_config("erm", folders, "unused", epochs=3, **EVERY_EPOCH), tmp_path / "config")

    def launch():
        shared = dict(NNODES="2", PORT=str(free_port()), MASTER_ADDR="127.0.0.1")
        nodes = [
            start_tool(
                "dist_train.sh",
                config,
                1,
                "--resume",
                "--work-dir",
                tmp_path / node,
                log=tmp_path / f"{node}.log",
                NODE_RANK=node,
                **shared,
            )
            for node in "01"
        ]
        return [node.wait(400) for node in nodes], (tmp_path / "0.log").read_text()

    before = {file: file.read_bytes() for file in tmp_path.glob("0/*.pth")}
    codes, log = launch()
    assert codes == [1, 1] and "rank 1 has no checkpoint" in log.splitlines()[-1]
    assert {file: file.read_bytes() for file in tmp_path.glob("0/*.pth")} == before
    shutil.copytree(tmp_path / "0", tmp_path / "1", dirs_exist_ok=True)
    codes, log = launch()
    assert codes == [0, 0] and "The total batch is 8: 4 on each of 2 ranks" in log
    meta = torch.load(tmp_path / "0/epoch_3.pth")["meta"]
    assert (meta["total_batch"], meta["iter"]) == (8, 12)  # as on one rank


def ranks_of(launcher):
    """The ranks are the launcher's children. Any thread of it may have started them."""
    files = Path(f"/proc/{launcher.pid}/task").glob("*/children")
    return [int(pid) for file in files for pid in file.read_text().split()]


def test_a_run_that_is_killed_at_random_moments_ends_as_an_unbroken_one(tmp_path, folders):
    kills, draws = int(os.environ.get("MRA_MM_KILLS", 1)), random.Random(0)
    options = {**EVERY_EPOCH, "train_dataloader.sampler.start_epoch": 5 * kills}
    config = write_config(small_config("mra_drs", folders, "unused", epochs=10 * kills, **options), tmp_path / "config")
    broken, log = tmp_path / "broken", tmp_path / "log"
    for _ in range(kills):
        job = start_tool("dist_train.sh", config, 2, "--resume", "--work-dir", broken, log=log)
        assert wait_until(lambda: "Checkpoints will be saved" in log.read_text(), job), log.read_text()
        ranks = ranks_of(job)
        time.sleep(draws.uniform(0, 0.8))
        for rank in draws.sample(ranks, draws.randint(1, 2)):
            os.kill(rank, signal.SIGKILL)
        assert job.wait(400) == 1
    for folder in (broken, tmp_path / "whole"):
        done = run_tool("dist_train.sh", config, 2, "--resume", "--work-dir", folder)
        assert done.returncode == 0, done.stderr
    assert_same_checkpoints(last_checkpoint(broken), last_checkpoint(tmp_path / "whole"))
