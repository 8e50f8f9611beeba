"""A run that is broken off and resumed ends with the weights of an unbroken one."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

from mra_mm.detection.datasets import LongTailDetDataset
from mra_mm.engine import train
from mra_mm.runs.folder import last_checkpoint
from tests.classification_cases import small_config, write_folders
from tests.faults import Crash, with_fault
from tests.training_cases import (
    assert_same_checkpoints,
    detector_config,
    free_port,
    run_tool,
    skip_slow_start,
    write_config,
)

EVERY_EPOCH = {"default_hooks.checkpoint.interval": 1}
STREAMED = dict(type="CIFARLT", num_classes=3, pipeline=[dict(type="LoadImageFromFile"), dict(type="PackInputs")])
# Each case's step and folder of the fault. The classifiers take 2 to 4 steps an epoch.
BREAKS = {"drs": (5, ""), "first_stage": (5, "run"), "second_stage": (5, "stage2"), "detector": (3, "")}


def make_config(case, folder, folders, scenes, **options):
    if case == "detector":
        return detector_config(folder / "run", scenes, steps=6, **options)
    if case == "drs":
        options |= {"train_dataloader.sampler.start_epoch": 3}
        return small_config("mra_drs", folders, folder / "run", epochs=4, **EVERY_EPOCH, **options)
    options |= {"stage2.train_cfg.max_epochs": 3}
    return small_config("mra_decouple", folders, folder / "run", epochs=3, **EVERY_EPOCH, **options)


def final(folder):
    return last_checkpoint(folder / "run/stage2") or last_checkpoint(folder / "run")


def break_and_resume(case, root, folders, scenes, **options):
    train(make_config(case, root / "whole", folders, scenes, **options))
    step, folder = BREAKS[case]
    with pytest.raises(Crash):
        cfg = make_config(case, root / "broken", folders, scenes, **options)
        train(with_fault(cfg, "crash", step, folder=folder))
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
    # The seed of the first start must come from the checkpoint.
    seed = {"randomness.seed": None}
    resumed = train(make_config(case, root / "broken", folders, scenes, resume=True, **options, **seed))
    assert case == "first_stage" or 0 < resumed.resume_step <= step


@pytest.mark.parametrize("case", BREAKS)
def test_one_rank(case, tmp_path, folders, scenes):
    break_and_resume(case, tmp_path, folders, scenes)
    assert_same_checkpoints(final(tmp_path / "whole"), final(tmp_path / "broken"))


def deferred_config(work_dir, lopsided, **options):
    cfg = small_config("drs", lopsided, work_dir, epochs=4, **EVERY_EPOCH, **options)
    cfg.train_dataloader.update(num_workers=1, persistent_workers=True, batch_size=32)
    cfg.train_dataloader.collate_fn, cfg.train_dataloader.sampler.start_epoch = dict(type="default_collate"), 2
    cfg.train_dataloader.dataset = dict(STREAMED, folders=str(lopsided))
    cfg.custom_hooks = [dict(type="LabelLogHook")]
    return cfg


def on_rank(rank, port, root, folders, scenes):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    torch.set_num_threads(1)
    skip_slow_start(pytest.MonkeyPatch())
    for case in BREAKS:
        break_and_resume(case, root / case, folders, scenes, launcher="pytorch")
    train(deferred_config(root / "whole", root / "lopsided", launcher="pytorch"))
    train(
        deferred_config(
            root / "late", root / "lopsided", launcher="pytorch", resume=True, load_from=str(root / "whole/epoch_2.pth")
        )
    )


def test_two_ranks(tmp_path, folders, scenes):
    write_folders(tmp_path / "lopsided", [180, 16, 4])
    torch.multiprocessing.spawn(on_rank, (str(free_port()), tmp_path, folders, scenes), nprocs=2)
    for case in BREAKS:
        assert_same_checkpoints(final(tmp_path / case / "whole"), final(tmp_path / case / "broken"))

    # What persistent workers really yield changes at the deferred epoch, and a resume gives the same.
    whole, late = (
        [np.loadtxt(tmp_path / run / f"labels_{rank}.txt", int) for rank in (0, 1)] for run in ("whole", "late")
    )
    epochs, labels = np.concatenate(whole).T
    counts = [np.bincount(labels[epochs == epoch]).tolist() for epoch in range(4)]
    assert counts[:2] == [[180, 16, 4]] * 2
    assert all(45 < count < 90 for count in counts[2] + counts[3])
    for unbroken, resumed in zip(whole, late, strict=True):
        assert resumed.tolist() == unbroken[unbroken[:, 0] >= 2].tolist()


def test_a_rank_killed_while_it_saves_ends_the_job_and_loses_nothing(tmp_path, folders):
    def launch(name, *arguments, fault=False):
        cfg = make_config("drs", tmp_path / name, folders, None)
        cfg = with_fault(cfg, "kill_while_saving", 8, rank=0) if fault else cfg
        return run_tool("dist_train.sh", write_config(cfg, tmp_path / "config"), 2, *arguments)

    killed = launch("broken", fault=True)
    assert killed.returncode == 1
    assert killed.stderr.splitlines()[-1].startswith("mra-mm: Rank 0 was killed")
    assert Path(final(tmp_path / "broken")).name == "epoch_2.pth"
    resumed, whole = launch("broken", "--resume"), launch("whole")
    assert "top-1" in whole.stdout, whole.stderr
    assert resumed.stdout == whole.stdout
    assert_same_checkpoints(final(tmp_path / "whole"), final(tmp_path / "broken"))
    assert not list(tmp_path.rglob("*.partial"))


def test_a_mistake_on_two_ranks_is_one_message(tmp_path):
    done = run_tool("dist_train.sh", tmp_path / "none.py", 2)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("There is no config at") == 1
    assert "Traceback" not in done.stderr


def test_resuming_reads_no_earlier_batch(tmp_path, scenes, monkeypatch):
    options = dict(val_cfg=None, val_dataloader=None, val_evaluator=None)
    train(detector_config(tmp_path, scenes, steps=4, **options))
    read, prepare = [], LongTailDetDataset.prepare_data
    monkeypatch.setattr(
        LongTailDetDataset, "prepare_data", lambda self, index: read.append(index) or prepare(self, index)
    )
    train(detector_config(tmp_path, scenes, steps=5, resume=True, **options))
    assert len(read) == 2
