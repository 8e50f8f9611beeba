"""Training many runs within a time budget, several at once, and going on where an earlier call stopped."""

import json
import multiprocessing
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner
from mmpretrain.registry import DATASETS, HOOKS

from mra_mm.engine import train
from mra_mm.errors import UserError
from mra_mm.publishing import publish_text

from .lanes import in_lanes
from .runs import Run, scores
from .tables import CIFAR

SCORES_FILE = "scores.json"


class TimeIsUp(Exception):
    pass


@HOOKS.register_module()
class DeadlineHook(Hook):
    """Save and stop at the end of the first epoch that ends after `deadline`, in seconds since 1970."""

    priority = "LOWEST"

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline

    def after_train_epoch(self, runner: Runner) -> None:
        if time.time() > self.deadline and runner.epoch + 1 < runner.max_epochs:
            next(hook for hook in runner.hooks if isinstance(hook, CheckpointHook))._save_checkpoint(runner)
            raise TimeIsUp(f"stopped after epoch {runner.epoch + 1}")


@HOOKS.register_module()
class ImbalanceCheckHook(Hook):
    """Class folders are taken as they are, so check that they are what the results will call them."""

    def __init__(self, imbalance: int) -> None:
        self.imbalance = imbalance

    def before_train(self, runner: Runner) -> None:
        sizes = Counter(runner.train_dataloader.dataset.instance_labels()[1].tolist()).values()
        if abs((found := max(sizes) / min(sizes)) / self.imbalance - 1) > 0.05:
            raise UserError(f"The training set's imbalance is {found:.0f}, not {self.imbalance}. Set --imbalance.")


@dataclass
class Sweep:
    """Runs start in order. Each of `processes` trains `lanes` of them at once.

    Lanes overlap on a GPU. Processes only take turns on it, but keep it busy while one of them loads data or saves.
    They divide the CPU's threads among them.
    """

    runs: Sequence[Run]
    work_dir: Path
    deadline: float
    lanes: int = 1
    processes: int = 1

    def train(self) -> int:
        """Return the number of runs and processes that failed."""
        self._prepare()
        context = multiprocessing.get_context("spawn")
        started, failed = context.Value("i", 0), context.Value("i", 0)
        # Not daemons, which may not start loader workers.
        others = [context.Process(target=self._help, args=(started, failed)) for _ in range(1, self.processes)]
        for process in others:
            process.start()
        try:
            self._work(started, failed)
            for process in others:
                process.join()
        finally:
            for process in others:
                process.terminate()
                process.join()
        return failed.value + sum(process.exitcode != 0 for process in others)

    def results(self) -> list[dict[str, Any]]:
        """The labels and scores of each finished run."""
        found = []
        for run in self.runs:
            cfg = run.config(self.work_dir)
            if (file := Path(cfg.work_dir, SCORES_FILE)).exists():
                found.append({**run.labels(cfg), **json.loads(file.read_text())})
        return found

    def _prepare(self) -> None:
        """Stop now for a wrong method or missing data. Download now, or two processes would unpack over each other."""
        configs = [run.config(self.work_dir) for run in self.runs]
        wrapped = [cfg.test_dataloader.dataset for cfg in configs if not Path(cfg.work_dir, SCORES_FILE).exists()]
        sets = [{**dataset.get("dataset", dataset), "pipeline": []} for dataset in wrapped]
        with redirect_stdout(sys.stderr):
            for dataset in {str(dataset): dataset for dataset in sets}.values():
                DATASETS.build(dataset)

    def _help(self, started: Any, failed: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process ends this one
        multiprocessing.set_start_method(None, force=True)  # the config chooses how loader workers start
        self._work(started, failed)

    def _work(self, started: Any, failed: Any) -> None:
        torch.set_num_threads(max(1, torch.get_num_threads() // self.processes))

        def lane() -> None:
            while time.time() < self.deadline and (index := _count(started)) < len(self.runs):
                if not self._report(self.runs[index]):
                    _count(failed)

        with redirect_stdout(sys.stderr):
            in_lanes(lane, self.lanes)

    def _report(self, run: Run) -> bool:
        start, succeeded = time.time(), True
        try:
            outcome = f"top-1 {self._finish(run)['top1']:.2f}"
        except TimeIsUp as stop:
            outcome = str(stop)
        except Exception as error:  # one diverged or broken run must not cost the others
            outcome, succeeded = f"failed: {error if isinstance(error, UserError) else traceback.format_exc()}", False
        name = f"{run.dataset} at {run.imbalance}, {run.method}, seed {run.seed}"
        print(f"{name}: {outcome} ({time.time() - start:.0f} s)", file=sys.stderr, flush=True)
        return succeeded

    def _finish(self, run: Run) -> dict[str, Any]:
        cfg = run.config(self.work_dir)
        file = Path(cfg.work_dir, SCORES_FILE)
        if not file.exists():
            runner = train(self._unattended(cfg, run))
            runner.test()
            publish_text(file, json.dumps(scores(runner)))
        return json.loads(file.read_text())

    def _unattended(self, cfg: Config, run: Run) -> Config:
        """Resume if possible, log little, and look at the test set once, after the last epoch."""
        cfg.update(resume=True, val_cfg=None, val_dataloader=None, val_evaluator=None, log_level="ERROR")
        hooks = cfg.default_hooks
        # CIFAR's epochs are too short to save after each.
        interval = max(1, cfg.train_cfg.max_epochs // 4) if run.dataset in CIFAR else 1
        hooks.checkpoint.update(interval=interval, max_keep_ckpts=1)
        hooks.logger.update(interval=1000)
        hooks.update(turns=dict(type="TakeTurnsHook"), deadline=dict(type="DeadlineHook", deadline=self.deadline))
        if run.dataset in CIFAR and run.folders:
            hooks.update(imbalance=dict(type="ImbalanceCheckHook", imbalance=run.imbalance))
        return cfg


def _count(counter: Any) -> int:
    """Add 1 to a counter that processes share, and return its old value."""
    with counter.get_lock():
        counter.value += 1
        return counter.value - 1
