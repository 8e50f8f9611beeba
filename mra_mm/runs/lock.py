"""One training at a time in a run's folder."""

import errno
import fcntl
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mra_mm.errors import UserError

LOCK_FILE = ".lock"

_holders: dict[Path, int] = {}  # this process's locks, each with its thread


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder, or refuse it. A thread may enter again.

    The lock is POSIX's: the kernel drops it when the process ends, however it ends, and forked workers never share it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    file, thread = folder.resolve() / LOCK_FILE, threading.get_ident()
    if file in _holders:
        if _holders[file] != thread:
            raise _in_use(folder, f"another thread of this process, {os.getpid()}")
        yield
        return
    with file.open("a+", errors="replace") as stream:
        try:
            fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                stream.seek(0)
                raise _in_use(folder, stream.read(200) or "another process") from None
            print(f"The file system of {folder} has no locks, so start only one training there.", file=sys.stderr)
        stream.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", end="", file=stream, flush=True)
        _holders[file] = thread
        try:
            yield
        finally:
            del _holders[file]


def _in_use(folder: Path, holder: str) -> UserError:
    return UserError(f"{folder} is in use: {holder} is training there. Wait for it, or choose another --work-dir.")
