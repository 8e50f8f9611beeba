"""Hooks, loops, checkpoints and launch, shared by detection and classification."""

from mra_mm.compat import prepare_engine

prepare_engine()

from .checkpoints import PlainCheckpointHook  # noqa: E402
from .config import load_config  # noqa: E402
from .counts_hook import ClassCountsHook  # noqa: E402
from .iter_loop import ResumableIterLoop  # noqa: E402
from .run import test, train  # noqa: E402
from .runner import LongTailRunner  # noqa: E402
from .seed_hook import StepSeedHook  # noqa: E402

__all__ = [
    "ClassCountsHook",
    "LongTailRunner",
    "PlainCheckpointHook",
    "ResumableIterLoop",
    "StepSeedHook",
    "load_config",
    "test",
    "train",
]
