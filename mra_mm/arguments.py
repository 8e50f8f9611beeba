"""The kinds of argument that the API's functions share."""

import os
from collections.abc import Callable
from pathlib import Path

PathLike = str | os.PathLike[str]
# Receives the text that the function's command prints: pass `print` to see it.
Echo = Callable[[str], object]


def silent(text: str) -> None:
    """The default `echo`."""


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
