"""Reading a config, with command-line overrides."""

import argparse
import copy
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction
from mmengine.utils import import_modules_from_strings

from mra_mm.arguments import PathLike
from mra_mm.compat.inheritance import resolve
from mra_mm.errors import UserError
from mra_mm.runs.folder import CONFIG_SUFFIXES

from .config_checks import check_option
from .run_folder import follow_move
from .task import task_of

Options = Mapping[str, Any]


def load_config(config: PathLike | Config, options: Options | None = None) -> Config:
    """Read a file or `mra_mm::name.py`, or copy a config. `options` maps dotted keys to values, like `--cfg-options`.

    An option that the config lists in `shorthands`, such as `num_classes`, sets each of the keys listed for it.
    """
    cfg = copy.deepcopy(config) if isinstance(config, Config) else _read(config)
    follow_move(cfg)
    task_of(cfg.get("default_scope"))  # the checks of options read its code
    shorthands = cfg.get("shorthands") or {}
    for key, value in (options or {}).items():
        if key not in shorthands:
            check_option(cfg, key)
        keys = [key] if key not in shorthands else [own for own in shorthands[key] if not _switched_off(cfg, own)]
        try:
            cfg.merge_from_dict(dict.fromkeys(keys, os.fspath(value) if isinstance(value, os.PathLike) else value))
        except (KeyError, TypeError) as error:
            raise UserError(f"{key} does not fit the config: {str(error).strip(chr(39))[:300]}") from None
    cfg.setdefault("work_dir", str(Path("work_dirs") / Path(cfg.filename or "run").stem))
    # A user's module may import mmdet's models, which need our ops. A stock config needs them too.
    task_of(cfg.get("default_scope"))
    _import_own_modules(cfg)
    return cfg


def parse_options(pairs: Sequence[str], what: str = "--cfg-options takes") -> dict[str, Any]:
    """Read `KEY=VALUE` words as mmengine's scripts do. `what` starts the message about any other word."""
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise UserError(f"{what} KEY=VALUE, not {wrong[0]}.")
    parsed = argparse.Namespace(options=None)
    DictAction([], "options")(argparse.ArgumentParser(), parsed, list(pairs))
    return parsed.options


def _read(path: PathLike) -> Config:
    file = Path(resolve(os.fspath(path)))
    if not file.is_file():
        raise UserError(f"There is no config at {path}.")
    if file.suffix not in CONFIG_SUFFIXES:
        raise UserError(f"{path} is not a config: it should be a .py, .json or .yaml file.")
    try:
        return Config.fromfile(file, import_custom_modules=False)
    except (SyntaxError, FileNotFoundError) as error:
        raise UserError(f"Cannot read the config {path}: {error}") from error


def _import_own_modules(cfg: Config) -> None:
    """Import `custom_imports`. A module that is not installed is looked for beside the config, and then here."""
    extra = [os.path.dirname(os.path.abspath(cfg.filename or "config")), os.getcwd()]
    sys.path.extend(extra)
    try:
        import_modules_from_strings(**cfg.get("custom_imports") or dict(imports=None))
    except ImportError as error:
        raise UserError(
            f"{cfg.filename or 'The config'} has custom_imports that fail: {error.__context__ or error}. Put your own "
            "module beside the config or in the current folder, or install it."
        ) from error
    finally:
        for folder in extra:
            del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]


def _switched_off(cfg: Config, key: str) -> bool:
    """Whether the key lies in a part that is set to None, such as the mask head of a box detector."""
    node: Any = cfg
    for part in key.split(".")[:-1]:
        node = node[int(part)] if isinstance(node, list) else node.get(part, {})
        if node is None:
            return True
    return False
