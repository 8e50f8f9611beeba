"""Keeping the checkpoints in a run folder, whatever happens to the run."""

import os
import re
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.runs.folder import BEST_NAMES, STAGE2_FOLDER, STOCK_NAMES, numbered_checkpoints, set_aside


class _LateRemoval:
    """A file back end whose removals wait for `flush`, and reach nothing outside `folder`.

    The stock hook removes the old checkpoint before it writes the new one. It also removes the best checkpoint that a
    resumed file names, which may be another run's.
    """

    def __init__(self, backend: Any, folder: str) -> None:
        self._backend, self._folder = backend, os.path.abspath(folder)
        self._pending: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def remove(self, path: str) -> None:
        if os.path.dirname(os.path.abspath(path)) == self._folder:
            self._pending.append(path)

    def isdir(self, path: str) -> bool:
        return False  # a checkpoint is a file

    def flush(self, *written: str | None) -> None:
        pending, self._pending = set(self._pending), []
        for path in pending - set(written):
            self._backend.remove(path)


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """Takes `CheckpointHook`'s arguments, and its place in `LongTailRunner`.

    It saves before each validation, removes an old checkpoint only when the new one is whole, and moves those that
    this run would overwrite into a folder of their own.
    """

    file_backend: Any
    _saved_step: int | None = None  # None outside training

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self.file_backend = _LateRemoval(self.file_backend, self.out_dir)
        self._saved_step = runner.iter
        barrier()  # another rank may still be reading `load_from`, which may be among the files that move
        if is_main_process() and runner.iter < runner.max_iters:
            self._set_aside(runner)

    def before_val(self, runner: Runner) -> None:
        if self._saved_step not in (None, runner.iter) and (self.interval > 0 or self.save_last):
            self._save_checkpoint_with_step(runner, self._step(runner), dict(epoch=runner.epoch, iter=runner.iter))

    def _step(self, runner: Runner) -> int:
        return runner.epoch if self.by_epoch else runner.iter

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        super()._save_checkpoint_with_step(runner, step, meta)
        self._saved_step = meta["iter"]
        self._remove_replaced()

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, Any]) -> None:
        super()._save_best_checkpoint(runner, metrics)
        self._remove_replaced()

    def _remove_replaced(self) -> None:
        if self._saved_step is not None:
            best = getattr(self, "best_ckpt_path_dict", {}).values()
            self.file_backend.flush(self.last_ckpt, getattr(self, "best_ckpt_path", None), *best)

    def _set_aside(self, runner: Runner) -> None:
        """A resumed run keeps its own past. What came after that, a second stage too, belongs to another future."""
        work_dir, out_dir = Path(runner.work_dir).resolve(), Path(self.out_dir).resolve()
        own_names = r"(\d+)".join(map(re.escape, re.split(r"\{.*?\}", self.filename_tmpl)))
        numbered = numbered_checkpoints(out_dir, STOCK_NAMES) | numbered_checkpoints(out_dir, own_names)
        continues = runner._resume and Path(runner._load_from).resolve().parent == out_dir
        stale = [path for path, step in numbered.items() if not continues or step > self._step(runner)]
        stale += [*work_dir.glob(STAGE2_FOLDER), *(() if continues else out_dir.glob(BEST_NAMES))]
        if not stale:
            return
        folder = out_dir / f"{'replaced' if continues else 'before'}_{runner.timestamp}"
        config = work_dir / Path(runner.cfg.filename or "").name
        folder = set_aside(work_dir, stale, folder, config, runner._load_from if continues else None)
        runner.logger.warning(f"This run would overwrite earlier checkpoints, so they were moved to {folder}.")
