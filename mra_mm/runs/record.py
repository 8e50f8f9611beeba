"""`run.json`, in which a run's folder says what its checkpoints were trained with. It makes the folder format 2.

format  its version
config  the name of the config that ran
folder  where the folder was then, so that paths can follow a project that has moved
splits  for the name of each held-out list that the config had, the run's own copy
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.publishing import publish_text, publishing

RECORD_FILE = "run.json"
SPLITS_FOLDER = "splits"
FOLDER_FORMAT = 2


@dataclass(frozen=True)
class RunRecord:
    config: str
    folder: str
    splits: dict[str, str] = field(default_factory=dict)
    format: int = FOLDER_FORMAT

    def write(self, folder: Path) -> None:
        publish_text(folder / RECORD_FILE, json.dumps(asdict(self), indent=2) + "\n")

    def followed(self, path: str, now: Path) -> str:
        """Return where a path is today, if it is gone and has moved along with the folder, which is at `now`."""
        old, new = Path(self.folder), Path(os.path.abspath(now))
        while os.path.isabs(path) and not os.path.exists(path) and old != new:
            moved = os.path.normpath(new / os.path.relpath(path, old))
            if Path(os.path.normpath(path)).is_relative_to(old) and os.path.exists(moved):
                return moved
            old, new = old.parent, new.parent
        return path


def read_record(folder: Path) -> RunRecord | None:
    """A folder of format 1 has none."""
    if not (file := folder / RECORD_FILE).is_file():
        return None
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] <= FOLDER_FORMAT:
            return RunRecord(stored["config"], stored["folder"], stored["splits"], stored["format"])
    except (ValueError, TypeError, KeyError):
        raise UserError(f"{file} is damaged, or is not a run's record. Move it away.") from None
    raise UserError(f"{folder} has format {stored['format']}; this mra_mm reads up to {FOLDER_FORMAT}. Upgrade.")


def keep_split(file: Path, folder: Path) -> str:
    """Copy a held-out list into a run's folder, and return its path there. Its content gives its name."""
    content = file.read_bytes()
    name = f"{SPLITS_FOLDER}/{hashlib.sha256(content).hexdigest()[:16]}.json"
    with publishing(folder / name) as partial:
        partial.write_bytes(content)
    return name
