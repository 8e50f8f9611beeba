"""A cache of parsed files as memory-mapped arrays, so that all ranks and workers of a machine share one copy."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from mra_mm.formats.json_files import open_json
from mra_mm.publishing import publishing

Columns = dict[str, np.ndarray]

# Raise this whenever a parser's columns or checks change.
FORMAT_VERSION = 2
# Smaller files parse in a few hundredths of a second and leave nothing behind.
MIN_CACHED_BYTES = 8 * 2**20
# How long after its last opening the entry of a file's earlier content is kept.
KEPT_SECONDS = 30 * 24 * 3600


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
        columns = None
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock = FileLock(folder / "lock")
            try:
                lock.acquire(timeout=0)
            except Timeout:  # one rank parses while the others wait, and then find its entry
                with lock:
                    columns = _try_map(entry)
                if columns is not None:
                    return columns, entry
                return parse(read(), path), None  # it could write none, so the others parse at once, not in turn
            try:
                if (columns := _try_map(entry)) is None:
                    data = read()  # hashed again, as the file may have changed since
                    entry = folder / _entry_name(hashlib.sha256(data).hexdigest())
                    columns = parse(data, path)
                    del data
                    _write(entry, columns)
                return map_columns(entry), entry
            finally:
                lock.release()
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
        columns = map_columns(entry)
    except (OSError, ValueError, EOFError):  # absent or damaged: either way it is built anew
        return None
    with suppress(OSError):
        os.utime(entry)
    return columns or None


def _write(entry: Path, columns: Columns) -> None:
    """Write an entry, whole or not at all. A job on another node may have mapped an older one, so that stays."""
    for old in entry.parent.iterdir():
        if old == entry or (old.is_dir() and time.time() - old.stat().st_mtime > KEPT_SECONDS):
            shutil.rmtree(old, ignore_errors=True)
    with publishing(entry) as partial:
        partial.mkdir()
        for name, array in columns.items():
            np.save(partial / f"{name}.npy", array, allow_pickle=False)
        (partial / "columns.txt").write_text("\n".join(columns))
