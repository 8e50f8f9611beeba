"""Writing a file or folder so that no reader ever meets half of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def publishing(final: Path) -> Iterator[Path]:
    """Yield a path beside `final` to write to. It takes that name when the block ends without an error."""
    partial = final.with_name(f"{final.name}.partial")
    final.parent.mkdir(parents=True, exist_ok=True)
    _remove(partial)  # what a killed process left
    try:
        yield partial
        _flush(partial)
        partial.replace(final)
    finally:
        _remove(partial)


def publish_text(final: Path, text: str, encoding: str = "utf-8") -> None:
    with publishing(final) as partial:
        partial.write_text(text, encoding, newline="")


def _flush(path: Path) -> None:
    """Put a file, or those directly inside a folder, on the disk."""
    for file in filter(Path.is_file, path.iterdir() if path.is_dir() else [path]):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
