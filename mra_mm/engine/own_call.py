"""What holds while one of the API's functions runs the stack, and is undone afterwards."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from mmengine.registry import DefaultScope

from mra_mm.compat.checkpoints import safe_loading


@contextmanager
def own_call() -> Iterator[None]:
    """The stack's logs, which it prints, go to standard error, and the caller gets its default scope back."""
    with redirect_stdout(sys.stderr), safe_loading(), DefaultScope.overwrite_default_scope("mmengine"):
        yield
