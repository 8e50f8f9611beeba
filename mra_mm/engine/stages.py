"""Training and testing a config: the one code path behind the commands and the scripts in tools/."""

import copy
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import barrier
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mra_mm.compat.checkpoints import safe_loading
from mra_mm.compat.workers import stop_workers
from mra_mm.errors import UserError
from mra_mm.runs.folder import STAGE2_FOLDER, last_checkpoint

from .config_checks import explained
from .resuming import require_one_state
from .run_folder import held_by_first_rank
from .runner import LongTailRunner


def build_runner(cfg: Config) -> Runner:
    return RUNNERS.build(cfg) if "runner_type" in cfg else LongTailRunner.from_cfg(cfg)


@safe_loading()
def train(cfg: Config) -> Runner:
    """Train a config and then its `stage2`, if it has one. Return the last stage's runner."""
    with held_by_first_rank(cfg.work_dir, cfg.get("launcher", "none")), explained(cfg):
        runner = _train_stage(_second_stage(cfg) if cfg.get("stage2") else cfg)
        if runner.val_loop is not None and _was_finished(runner):
            runner.val()  # the earlier job may have ended in its last validation
    return runner


def _second_stage(cfg: Config) -> Config:
    """Train the first stage unless a checkpoint stands for it, and return the second one's config."""
    second = final_stage(cfg)
    if cfg.get("resume") and Path(cfg.get("load_from") or "").parent.name == STAGE2_FOLDER:
        second.load_from = cfg.load_from
        return second
    if not cfg.stage2.get("load_from"):
        first = _train_stage(cfg)
        barrier()  # the first rank has written the checkpoint
        second.randomness = {**second.get("randomness", {}), "seed": first.seed, **cfg.stage2.get("randomness", {})}
        second.load_from = first._load_from if _was_finished(first) else last_checkpoint(cfg.work_dir)
        require_one_state(second.load_from, resume=False)
        if second.load_from is None:
            raise UserError("Stage 1 saved no checkpoint for stage 2. Set default_hooks.checkpoint.save_last=True.")
    resumed = last_checkpoint(second.work_dir) if cfg.get("resume") else None
    second.resume = resumed is not None
    second.load_from = resumed or second.load_from
    return second


@safe_loading()
def test(cfg: Config) -> Runner:
    """Test the checkpoint `cfg.load_from` with the model of the config's last stage. The runner holds the `metrics`."""
    final = final_stage(cfg)
    final.update(load_from=cfg.get("load_from"), work_dir=cfg.work_dir, resume=False)
    with explained(final):
        runner = build_runner(final)
        runner.test()
    return runner


def final_stage(cfg: Config) -> Config:
    """Return the config with its `stage2` entries merged in, as a child config's would be."""
    final = copy.deepcopy(cfg)
    if overrides := final.pop("stage2", None):
        final.update(work_dir=str(Path(cfg.work_dir, STAGE2_FOLDER)), is_stage2=True)
        final.merge_from_dict(overrides)
    return final


def _was_finished(runner: Runner) -> bool:
    return getattr(runner, "resume_step", 0) >= runner.max_iters


def _train_stage(cfg: Config) -> Runner:
    runner = build_runner(cfg)
    runner.train()
    stop_workers(runner)
    return runner
