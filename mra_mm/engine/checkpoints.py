"""The checkpoint format, and finding and writing the checkpoints of a run folder."""

import math
import os
import re
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from mra_mm.compat.checkpoints import make_plain
from mra_mm.errors import UserError

FORMAT_VERSION = 1
STAGE2_FOLDER = "stage2"
POINTER_FILE = "last_checkpoint"
STOCK_NAMES = r"(?:iter|epoch)_(\d+)\.pth"


def our_meta(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Return our own entry in a checkpoint. It is empty in a stock one."""
    return checkpoint.setdefault("meta", {}).setdefault("mra_mm", {})


@HOOKS.register_module()
class PlainCheckpointHook(Hook):
    """Write checkpoints that carry a format version and that `torch.load` opens with its safe defaults."""

    priority = "LOWEST"

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        # A step's loss can be finite while its update is not. Attention masks hold -inf, so that passes.
        for name, value in checkpoint["state_dict"].items():
            if isinstance(value, Tensor) and value.is_floating_point() and not (value < math.inf).all():
                raise UserError(f"The weights {name} are not finite, so they were not saved. Lower the learning rate.")
        our_meta(checkpoint)["format"] = FORMAT_VERSION
        make_plain(checkpoint)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        version = checkpoint.get("meta", {}).get("mra_mm", {}).get("format", 0)
        if version > FORMAT_VERSION:
            raise UserError(f"The checkpoint has format {version}; this mra_mm reads up to {FORMAT_VERSION}. Upgrade.")


def numbered_checkpoints(folder: Path, names: str = STOCK_NAMES) -> dict[Path, int]:
    """Map a folder's checkpoints to their steps or epochs, which the pattern `names` captures."""
    matches = (re.fullmatch(names, path.name) for path in folder.glob("*"))
    return {folder / match[0]: int(match[1]) for match in matches if match}


def last_checkpoint(work_dir: str | Path) -> str | None:
    """Return the newest checkpoint of a run folder, also after it was moved or a kill left the pointer empty."""
    pointer = Path(work_dir, POINTER_FILE)
    recorded = pointer.read_text().strip() if pointer.is_file() else ""
    if (beside := Path(work_dir, Path(recorded).name)).is_file():
        return str(beside)
    numbered = numbered_checkpoints(Path(work_dir))
    return str(max(numbered, key=numbered.__getitem__)) if numbered else recorded or None


def publish(partial: Path, final: Path) -> None:
    """Give a fully written file its name, so that no reader ever meets half a checkpoint."""
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(final)
