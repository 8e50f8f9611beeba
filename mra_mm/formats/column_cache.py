"""A cache of parsed files as memory-mapped arrays, so that all ranks and workers of a machine share one copy."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock

from mra_mm.formats.json_files import open_json
from mra_mm.publishing import publishing

Columns = dict[str, np.ndarray]

# Raise this whenever a parser's columns or checks change.
FORMAT_VERSION = 2
# Smaller files parse in a few hundredths of a second and leave nothing behind.
MIN_CACHED_BYTES = 8 * 2**20


def cache_root() -> Path:
    """Return the cache folder. It is apart from the data, which is often read-only."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "mra_mm")
    return Path(os.environ.get("MRA_MM_CACHE") or default).absolute()


def cached_columns(path: str, parse: Callable[[bytes, str], Columns]) -> tuple[Columns, Path | None]:
    """Return ``parse(content, path)`` and the cache entry that it is mapped from, if there is one.

    Entries are named by a hash of the whole content: size and time stamps can survive an edit.
    """
    with open_json(path) as file:

        def read() -> bytes:
            file.seek(0)
            return file.read()

        if os.fstat(file.fileno()).st_size < MIN_CACHED_BYTES:
            return parse(file.read(), path), None
        folder = cache_root() / hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
        entry = folder / _entry_name(hashlib.file_digest(file, "sha256").hexdigest())
        if (columns := _try_map(entry)) is not None:
            return columns, entry
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            # One rank parses while the others wait, and then find its entry.
            with FileLock(folder / "lock"):
                if (columns := _try_map(entry)) is None:
                    data = read()  # hashed again, as the file may have changed since
                    entry = folder / _entry_name(hashlib.sha256(data).hexdigest())
                    columns = parse(data, path)
                    del data
                    _write(entry, columns)
                return map_columns(entry), entry
        except OSError as error:
            logging.getLogger(__name__).warning(
                f"Cannot cache {path} ({error}), so each process parses it. Set MRA_MM_CACHE to a writable folder."
            )
            return columns or parse(read(), path), None


def map_columns(entry: Path) -> Columns:
    """Map a cache entry's arrays, read-only."""
    names = (entry / "columns.txt").read_text().split()
    # Plain arrays, because slicing np.memmap is several times slower.
    return {name: np.asarray(np.load(entry / f"{name}.npy", mmap_mode="r")) for name in names}


def _entry_name(digest: str) -> str:
    return f"v{FORMAT_VERSION}-{digest}"


def _try_map(entry: Path) -> Columns | None:
    try:
        return map_columns(entry) or None
    except (OSError, ValueError, EOFError):  # absent or damaged: either way it is built anew
        return None


def _write(entry: Path, columns: Columns) -> None:
    """Write an entry in place of the file's older ones. It appears whole or not at all."""
    for old in entry.parent.iterdir():
        if old.is_dir():
            shutil.rmtree(old, ignore_errors=True)
    with publishing(entry) as partial:
        partial.mkdir()
        for name, array in columns.items():
            np.save(partial / f"{name}.npy", array, allow_pickle=False)
        (partial / "columns.txt").write_text("\n".join(columns))
