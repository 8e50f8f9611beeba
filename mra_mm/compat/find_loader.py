"""mmengine and mmcv call `pkgutil.find_loader`, which Python 3.14 removed."""

import pkgutil
from importlib.util import find_spec
from typing import Any


def restore_find_loader() -> None:
    vars(pkgutil).setdefault("find_loader", _find_loader)


def _find_loader(name: str) -> Any:
    return spec.loader if (spec := find_spec(name)) else None
