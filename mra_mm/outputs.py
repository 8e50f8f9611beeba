"""Checking, before any work, that a command's outputs destroy nothing."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from mra_mm.errors import UserError


def check_outputs(
    outputs: Iterable[Path],
    inputs: Iterable[str | Path],
    force: bool,
    is_own: Callable[[Path], bool] = lambda file: False,
) -> None:
    """Refuse to write over an input, and without `force` over any file but the command's own earlier output."""
    existing = [file for file in outputs if file.exists()]
    read = {_identity(file) for file in inputs if os.path.exists(file)} if existing else set()
    for file in existing:
        if _identity(file) in read:
            raise UserError(f"{file} is one of this command's inputs, so it is never replaced. Choose another place.")
        if file.is_dir():
            raise UserError(f"{file} is a folder. Name a file.")
        if not (force or is_own(file)):
            raise UserError(f"{file} exists. Choose another place, or replace it with --force.")


def starts_with(file: Path, *marks: str, within: int = 1000) -> bool:
    """Whether a text file starts with the first mark and soon has the others."""
    with file.open("rb") as stream:
        start = stream.read(within).decode("utf-8-sig", "ignore")
    return start.startswith(marks[0]) and all(mark in start for mark in marks)


def _identity(file: str | Path) -> tuple[int, int]:
    """Links and other spellings lead to one file."""
    found = os.stat(file)
    return found.st_dev, found.st_ino
