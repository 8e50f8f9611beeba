"""Training and testing a config: the one code path behind the commands and the scripts in tools/."""

import copy
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import barrier
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mra_mm.errors import UserError

from .checkpoints import STAGE2_FOLDER, last_checkpoint
from .runner import LongTailRunner


def build_runner(cfg: Config) -> Runner:
    return RUNNERS.build(cfg) if "runner_type" in cfg else LongTailRunner.from_cfg(cfg)


def train(cfg: Config) -> Runner:
    """Train a config and then its `stage2`, if it has one. Return the last stage's runner."""
    if not cfg.get("stage2"):
        return _train_stage(cfg)
    second = final_stage(cfg)
    if not cfg.stage2.get("load_from"):
        _train_stage(cfg)
        barrier()  # the first rank has written the checkpoint
        second.load_from = last_checkpoint(cfg.work_dir)
        if second.load_from is None:
            raise UserError("Stage 1 saved no checkpoint for stage 2. Set default_hooks.checkpoint.save_last=True.")
    resumed = last_checkpoint(second.work_dir) if cfg.get("resume") else None
    second.resume = resumed is not None
    second.load_from = resumed or second.load_from
    return _train_stage(second)


def test(cfg: Config) -> Runner:
    """Test the checkpoint `cfg.load_from` with the model of the config's last stage. The runner holds the `metrics`."""
    final = final_stage(cfg)
    final.update(load_from=cfg.get("load_from"), work_dir=cfg.work_dir, resume=False)
    runner = build_runner(final)
    runner.test()
    return runner


def final_stage(cfg: Config) -> Config:
    """Return the config with its `stage2` entries merged in, as a child config's would be."""
    final = copy.deepcopy(cfg)
    if overrides := final.pop("stage2", None):
        final.work_dir = str(Path(cfg.work_dir, STAGE2_FOLDER))
        final.merge_from_dict(overrides)
    return final


def _train_stage(cfg: Config) -> Runner:
    runner = build_runner(cfg)
    runner.train()
    return runner
