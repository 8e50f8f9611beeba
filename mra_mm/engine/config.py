"""Reading a config, with command-line overrides."""

from pathlib import Path
from typing import Any

from mmengine.config import Config

from mra_mm.compat import prepare_classification, prepare_detection
from mra_mm.compat.inheritance import resolve
from mra_mm.errors import UserError

PREPARE_SCOPE = {"mmdet": prepare_detection, "mmpretrain": prepare_classification}


def load_config(path: str | Path, options: dict[str, Any] | None = None) -> Config:
    """Read a file or `mra_mm::name.py`. `options` maps dotted keys to values, like `--cfg-options`."""
    file = Path(resolve(str(path)))
    if not file.is_file():
        raise UserError(f"There is no config at {path}.")
    if file.suffix not in (".py", ".json", ".yaml", ".yml"):
        raise UserError(f"{path} is not a config: it should be a .py, .json or .yaml file.")
    try:
        cfg = Config.fromfile(file)
    except (SyntaxError, FileNotFoundError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from error
    cfg.merge_from_dict(options or {})
    cfg.setdefault("work_dir", str(Path("work_dirs") / file.stem))
    if prepare := PREPARE_SCOPE.get(cfg.get("default_scope")):
        prepare()  # a stock config imports nothing of ours, but needs the same workarounds
    return cfg
