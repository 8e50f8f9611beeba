"""Long-tailed learning for OpenMMLab.

The functions here do what the commands of the same names do. Each is imported on first use, so `inspect` and `evaluate`
never load torch. Import `mra_mm.detection` or `mra_mm.classification` to register our modules with a toolbox.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import UserError

if TYPE_CHECKING:
    from .deploy.export import export
    from .deploy.model import load
    from .deploy.predict import predict
    from .deploy.scoring import test
    from .engine.training import train
    from .evaluation.evaluate import evaluate
    from .own_data.project import init
    from .own_data.summary import inspect
    from .own_data.suspects import suspects
    from .report.comparison import compare
    from .report.page import write_report

__version__ = "0.1.0"
__all__ = [
    "CONFIG_ROOT",
    "UserError",
    "compare",
    "evaluate",
    "export",
    "init",
    "inspect",
    "load",
    "predict",
    "suspects",
    "test",
    "train",
    "write_report",
]

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the configs inside the package; a checkout keeps them beside it.
CONFIG_ROOT = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_MODULES = {
    "compare": "report.comparison",
    "evaluate": "evaluation.evaluate",
    "export": "deploy.export",
    "init": "own_data.project",
    "inspect": "own_data.summary",
    "load": "deploy.model",
    "predict": "deploy.predict",
    "suspects": "own_data.suspects",
    "test": "deploy.scoring",
    "train": "engine.training",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
