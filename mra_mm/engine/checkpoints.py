"""The checkpoint format, and keeping the checkpoints in a run folder whole."""

import os
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.compat.checkpoints import make_plain
from mra_mm.errors import UserError

FORMAT_VERSION = 1
STAGE2_FOLDER = "stage2"


def our_meta(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Return our own entry in a checkpoint. It is empty in a stock one."""
    return checkpoint.setdefault("meta", {}).setdefault("mra_mm", {})


@HOOKS.register_module()
class PlainCheckpointHook(Hook):
    """Write checkpoints that carry a format version and that `torch.load` opens with its safe defaults."""

    priority = "LOWEST"

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        our_meta(checkpoint)["format"] = FORMAT_VERSION
        make_plain(checkpoint)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        version = checkpoint.get("meta", {}).get("mra_mm", {}).get("format", 0)
        if version > FORMAT_VERSION:
            raise UserError(f"The checkpoint has format {version}; this mra_mm reads up to {FORMAT_VERSION}. Upgrade.")


def last_checkpoint(work_dir: str | Path) -> str | None:
    """Return the newest checkpoint of a run folder, also after the folder was moved."""
    pointer = Path(work_dir, "last_checkpoint")
    if not pointer.is_file():
        return None
    recorded = pointer.read_text().strip()
    beside = pointer.with_name(Path(recorded).name)
    return str(beside) if beside.is_file() else recorded


def publish(partial: Path, final: Path) -> None:
    """Give a fully written file its name, so that no reader ever meets half a checkpoint."""
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(final)


def set_aside_earlier_run(work_dir: Path, name: str) -> Path | None:
    """Move checkpoints that a new run would overwrite into `work_dir/name`, and return that folder."""
    if not (work_dir / "last_checkpoint").exists():
        return None
    patterns = ("last_checkpoint", "iter_*.pth", "epoch_*.pth", "best_*.pth", STAGE2_FOLDER)
    folder = work_dir / name
    folder.mkdir(exist_ok=True)
    for path in [path for pattern in patterns for path in work_dir.glob(pattern)]:
        path.rename(folder / path.name)
    return folder
