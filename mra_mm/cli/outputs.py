"""What the commands that write files share."""

from collections.abc import Iterable
from pathlib import Path

from mra_mm.errors import UserError


def refuse_to_replace(files: Iterable[Path], force: bool) -> None:
    for file in files:
        if file.exists() and not force:
            raise UserError(f"{file} exists. Choose another place with --out, or replace it with --force.")
