"""Reading a config, with command-line overrides."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from mra_mm.compat import prepare_classification, prepare_detection
from mra_mm.compat.inheritance import resolve
from mra_mm.errors import UserError

PREPARE_SCOPE = {"mmdet": prepare_detection, "mmpretrain": prepare_classification}


def load_config(path: str | Path, options: dict[str, Any] | None = None) -> Config:
    """Read a file or `mra_mm::name.py`. `options` maps dotted keys to values, like `--cfg-options`.

    An option that the config lists in `shorthands`, such as `num_classes`, sets each of the keys listed for it.
    """
    file = Path(resolve(str(path)))
    if not file.is_file():
        raise UserError(f"There is no config at {path}.")
    if file.suffix not in (".py", ".json", ".yaml", ".yml"):
        raise UserError(f"{path} is not a config: it should be a .py, .json or .yaml file.")
    try:
        cfg = Config.fromfile(file)
    except (SyntaxError, FileNotFoundError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from error
    shorthands = cfg.get("shorthands") or {}
    for key, value in (options or {}).items():
        keys = [key] if key not in shorthands else [own for own in shorthands[key] if not _switched_off(cfg, own)]
        cfg.merge_from_dict(dict.fromkeys(keys, value))
    import_modules_from_strings(**cfg.get("custom_imports") or dict(imports=None))  # an option may have set them
    cfg.setdefault("work_dir", str(Path("work_dirs") / file.stem))
    if prepare := PREPARE_SCOPE.get(cfg.get("default_scope")):
        prepare()  # a stock config imports nothing of ours, but needs the same workarounds
    return cfg


def _switched_off(cfg: Config, key: str) -> bool:
    """Whether the key lies in a part that is set to None, such as the mask head of a box detector."""
    node: Any = cfg
    for part in key.split(".")[:-1]:
        node = node[int(part)] if isinstance(node, list) else node.get(part, {})
        if node is None:
            return True
    return False
