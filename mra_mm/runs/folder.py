"""Which files of a run's folder, or of an export, are its checkpoints and its config."""

import os
import re
import shutil
from pathlib import Path

from mra_mm.errors import UserError

STAGE2_FOLDER = "stage2"
TESTS_FOLDER = "tests"  # scores on other data than the run's own
POINTER_FILE = "last_checkpoint"
EXPORTED_CONFIG, EXPORTED_WEIGHTS = "config.py", "model.pth"
CONFIG_SUFFIXES = (".py", ".json", ".yaml", ".yml")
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


def newest_checkpoint(run: Path) -> Path | None:
    """Return the checkpoint that a run's folder stands for, which is the second stage's if there is one."""
    found = last_checkpoint(run / STAGE2_FOLDER) or last_checkpoint(run)
    return Path(found) if found else None


def find_checkpoint(run: Path) -> Path:
    """Take a run's folder, an exported folder or a checkpoint."""
    if not run.is_dir():
        return run
    if found := newest_checkpoint(run):
        return found
    if (run / EXPORTED_WEIGHTS).is_file():
        return run / EXPORTED_WEIGHTS
    raise UserError(f"{run} holds no checkpoint. Give the folder that mra-mm train or export wrote, or a .pth file.")


def config_beside(checkpoint: Path) -> Path:
    if checkpoint.name == EXPORTED_WEIGHTS and (exported := checkpoint.with_name(EXPORTED_CONFIG)).is_file():
        return exported
    files = list(checkpoint.parent.iterdir())
    configs = [file for file in files if file.suffix == ".py"]
    configs = configs or [file for file in files if file.suffix in CONFIG_SUFFIXES]
    if len(configs) != 1:
        found = f"{len(configs)} configs" if configs else "no config"
        raise UserError(f"The folder of {checkpoint} holds {found}. Name the right one with --config.")
    return configs[0]


def set_aside(work_dir: Path, stale: list[Path], folder: Path, config: Path, resumed: str | None) -> Path:
    """Move checkpoints that a run would overwrite into a new folder, with a copy of their config, and return it.

    `resumed` is the checkpoint that stays the newest, if the run goes on from one.
    """
    while folder.exists():
        folder = folder.with_name(f"{folder.name}_")
    folder.mkdir()
    if config.is_file():
        shutil.copy(config, folder)
    for path in [*work_dir.glob(POINTER_FILE), *stale]:
        shutil.move(path, folder)
    if resumed:
        (work_dir / POINTER_FILE).write_text(os.path.abspath(resumed))
    return folder
