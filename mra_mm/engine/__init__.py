"""The runner, its loops and hooks, and what a toolbox's `Task` must offer. Both toolboxes share them."""

from mra_mm.compat import prepare_engine

prepare_engine()

import mra_mm.longtail.endless_samplers
import mra_mm.longtail.epoch_samplers  # noqa: F401

from .config import load_config
from .counts_hook import ClassCountsHook
from .deferred_log import DeferredLogHook
from .format_hook import PlainCheckpointHook
from .graph_loop import GraphTrainLoop
from .iter_loop import ResumableIterLoop
from .muon import PeriodicMuon
from .read_pixels import ReadPixels
from .runner import LongTailRunner
from .seed_hook import StepSeedHook
from .stages import test, train

__all__ = [
    "ClassCountsHook",
    "DeferredLogHook",
    "GraphTrainLoop",
    "LongTailRunner",
    "PeriodicMuon",
    "PlainCheckpointHook",
    "ReadPixels",
    "ResumableIterLoop",
    "StepSeedHook",
    "load_config",
    "test",
    "train",
]
