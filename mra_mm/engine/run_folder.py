"""What a runner writes into its folder, and takes from that of the checkpoint that it goes on from."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import get_rank, is_distributed

from mra_mm.compat.gloo import RANK_VARIABLES
from mra_mm.publishing import publish_text
from mra_mm.runs.folder import last_checkpoint
from mra_mm.runs.lock import locked
from mra_mm.runs.record import RunRecord, keep_split, read_record

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
SPLIT_KEYS = ("only", "without")


def held_by_first_rank(folder: str, launcher: str) -> AbstractContextManager[None]:
    """Lock a run's folder. Only the first rank writes checkpoints, and it is known before the ranks meet."""
    rank = (
        get_rank()
        if is_distributed() or launcher not in RANK_VARIABLES
        else os.environ.get(RANK_VARIABLES[launcher][0], 0)
    )
    return nullcontext() if int(rank) else locked(Path(folder))


def use_stored_split(loaders: list[Any], folder: Path) -> None:
    """Make loaders' configs read a run's own copy of its held-out list, which a later `init` cannot change."""
    if record := read_record(folder):
        for dataset, key in _split_entries(loaders):
            if (name := record.splits.get(os.path.basename(dataset[key]))) and (folder / name).is_file():
                dataset[key] = os.path.abspath(folder / name)


def record_run(cfg: Config, folder: Path, earlier: Path | None) -> None:
    """Write the config that runs, with its own copy of the split. `earlier` is the folder that it goes on from."""
    loaders, before = [cfg.get(name) for name in LOADERS], read_record(earlier) if earlier else None
    names = [os.path.basename(dataset[key]) for dataset, key in _split_entries(loaders)]
    if earlier:
        use_stored_split(loaders, earlier)
    splits = {}
    for name, (dataset, key) in zip(names, _split_entries(loaders), strict=True):
        splits[name] = keep_split(Path(dataset[key]), folder)
        dataset[key] = os.path.abspath(folder / splits[name])
    splits |= {name: copy for name, copy in (before.splits if before else {}).items() if copy in splits.values()}
    file = _config_file(cfg, folder)
    publish_text(file, cfg.pretty_text)
    RunRecord(file.name, os.path.abspath(folder), splits).write(folder)


def follow_move(cfg: Config) -> None:
    """If a config is a run's own and the project has moved, point its paths to where the data is now."""
    file = Path(cfg.filename or "")
    is_run = any(file.parent.glob("*.pth"))  # anywhere else, a run.json is somebody else's
    if is_run and (record := read_record(file.parent)) and record.config == file.name:
        for name in filter(cfg.get, (*LOADERS, "val_evaluator", "test_evaluator")):
            cfg[name] = _each_text(cfg[name], lambda text: record.followed(text, file.parent))


def _config_file(cfg: Config, folder: Path) -> Path:
    """A file that the user wrote is never replaced, be it this run's source or another."""
    record, source = read_record(folder), Path(cfg.filename or "config.py")
    file = folder / (record.config if record and record.config.startswith(source.stem) else f"{source.stem}.py")
    is_ours = file.name == record.config if record else bool(last_checkpoint(folder) or any(folder.glob("before_*")))
    while file.exists() and (not is_ours or (source.exists() and file.samefile(source))):
        file, is_ours = (
            file.with_stem(f"{file.stem}_as_run"),
            bool(record and record.config == f"{file.stem}_as_run.py"),
        )
    return file


def _split_entries(loaders: list[Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for entry in loaders:
        while isinstance(entry, dict):
            yield from ((entry, key) for key in SPLIT_KEYS if isinstance(entry.get(key), str))
            entry = entry.get("dataset")


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_each_text(item, change) for item in value)
    return change(value) if isinstance(value, str) else value
