"""Long-tailed learning for OpenMMLab. Import `mra_mm.detection` or `mra_mm.classification` to register the modules."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# A wheel holds the configs inside the package; a checkout keeps them beside it.
CONFIG_ROOT = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
