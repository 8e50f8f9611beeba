"""Which files of a run's folder, or of an export, are its checkpoints and its config."""

import os
import re
import shutil
from pathlib import Path

from mra_mm.errors import UserError

from .migration import unrecorded_config
from .record import RECORD_FILE, read_record

STAGE2_FOLDER = "stage2"
TESTS_FOLDER = "tests"  # scores on other data than the run's own
POINTER_FILE = "last_checkpoint"
EXPORTED_CONFIG, EXPORTED_WEIGHTS = "config.py", "model.pth"
CONFIG_SUFFIXES = (".py", ".json", ".yaml", ".yml")
BEST_NAMES = "best_*.pth"
STOCK_NAMES = r"(?:iter|epoch)_(\d+)\.pth"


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


def chosen_checkpoint(run: Path, best: bool = False) -> Path | None:
    """Return a run's last or best checkpoint, which is the second stage's if there is one."""
    stage = run / STAGE2_FOLDER if last_checkpoint(run / STAGE2_FOLDER) else run
    if not best:
        return Path(found) if (found := last_checkpoint(stage)) else None
    kept = sorted(stage.glob(BEST_NAMES))
    if len(kept) != 1:
        several = f"has several best checkpoints, {', '.join(each.name for each in kept)}. Give the file"
        none = 'has no best checkpoint. One is kept with default_hooks.checkpoint.save_best, such as "shots/mean_class"'
        raise UserError(f"{stage} {several if kept else none}.")
    return kept[0]


def find_checkpoint(run: Path, best: bool = False) -> Path:
    """Take a run's folder, an exported folder or a checkpoint."""
    if not run.is_dir():
        if best:
            raise UserError(f"--best chooses among the checkpoints of a run's folder, and {run} is no folder.")
        return run
    if found := chosen_checkpoint(run, best):
        return found
    if (run / EXPORTED_WEIGHTS).is_file():
        return run / EXPORTED_WEIGHTS
    raise UserError(f"{run} holds no checkpoint. Give the folder that mra-mm train or export wrote, or a .pth file.")


def config_beside(checkpoint: Path, experiment: str = "") -> Path:
    """Return a checkpoint's config. `experiment` is the name that mmengine stored in it: the config's, and a time."""
    folder = checkpoint.parent
    if checkpoint.name == EXPORTED_WEIGHTS and (folder / EXPORTED_CONFIG).is_file():
        return folder / EXPORTED_CONFIG
    if record := read_record(folder):
        if not (folder / record.config).is_file():
            raise UserError(f"The run's config, {folder / record.config}, is gone. Name a copy with --config.")
        return folder / record.config
    return unrecorded_config(
        checkpoint, [file for file in folder.iterdir() if file.suffix in CONFIG_SUFFIXES], experiment
    )


def set_aside(work_dir: Path, stale: list[Path], folder: Path, config: Path, resumed: str | None) -> Path:
    """Move checkpoints that a run would overwrite into a new folder, with a copy of their config, and return it.

    `config` is where a folder without a record has it. `resumed` is the checkpoint that stays the newest, if the run
    goes on from one.
    """
    while folder.exists():
        folder = folder.with_name(f"{folder.name}_")
    folder.mkdir()
    record = read_record(work_dir)
    for file in (work_dir / record.config, work_dir / RECORD_FILE) if record else [config]:
        if file.is_file():
            shutil.copy(file, folder)
    for path in [*work_dir.glob(POINTER_FILE), *stale]:
        shutil.move(path, folder)
    if resumed:
        (work_dir / POINTER_FILE).write_text(os.path.abspath(resumed))
    return folder
