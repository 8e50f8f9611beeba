"""Refusing the entries of a config that nothing reads, and saying what was probably meant."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mra_mm.errors import UserError

# What mmengine's runner, the toolboxes' scripts and we read at a config's top. Any other name there is a variable.
TOP_KEYS = frozenset(
    (
        *(f"{part}_{what}" for part in ("train", "val", "test") for what in ("dataloader", "cfg")),
        *("val_evaluator", "test_evaluator", "model", "data_preprocessor", "optim_wrapper", "param_scheduler"),
        *("auto_scale_lr", "default_hooks", "custom_hooks", "load_from", "resume", "launcher", "env_cfg", "work_dir"),
        *("log_processor", "log_level", "visualizer", "default_scope", "randomness", "experiment_name", "compile"),
        *("runner_type", "custom_imports", "model_wrapper_cfg", "find_unused_parameters", "sync_bn", "tta_model"),
        *("tta_pipeline", "activation_checkpointing", "efficient_conv_bn_eval"),
        *("stage2", "is_stage2", "shorthands", "keep_total_batch"),
    )
)
# Plain dictionaries. Elsewhere a constructor refuses what it does not take.
FREE_FORM = ("model.train_cfg.", "model.test_cfg.", "env_cfg.", "auto_scale_lr.", "optim_wrapper.paramwise_cfg.")
SAID_OTHERWISE = dict(learning_rate="lr", epochs="max_epochs", steps="max_iters", iters="max_iters", batch="batch_size")


def check_option(cfg: Config, option: str) -> None:
    """Refuse a dotted key of `--cfg-options` that would change nothing."""
    key = option.removeprefix("stage2.")
    top, last = key.partition(".")[0], key.rpartition(".")[2]
    if top in TOP_KEYS:
        is_new = key.startswith(FREE_FORM) and "custom_keys" not in key and not _has(cfg, key)
        if is_new and (_has_twin(cfg, key) or not _is_read(cfg, last)):
            raise UserError(f"Nothing reads {option}.{_nearest(cfg, key)}")
    elif top not in cfg:
        raise UserError(f"Nothing reads {option}.{_nearest(cfg, key)}")
    elif re.search(rf"\b{re.escape(top)}\b(?!\s*=[^=])", cfg.text or "") or not _own_imports(cfg):
        raise UserError(
            f"{top} is only a variable of the config, which has been used by the time that options apply. "
            f"Edit the file, or set the entries that it feeds.{_nearest(cfg, key)}"
        )


@contextmanager
def explained(cfg: Config) -> Iterator[None]:
    """Turn a constructor's refusal of a config's key, and a registry's of a type, into one message."""
    try:
        yield
    except TypeError as error:
        match = re.search(r"(\w+)(?:\.__init__)?\(\) got an unexpected keyword argument '(\w+)'", str(error))
        places = [key for key in _keys(cfg) if match and key.rpartition(".")[2] == match[2]]
        if not (match and places):
            raise
        place = next((key for key in places if _get(cfg, f"{key.rpartition('.')[0]}.type") == match[1]), places[0])
        raise UserError(
            f"{match[1]} takes no {match[2]}, which the config has in {place}.{_nearest(cfg, place, strict=True)} "
            "If it is inherited from another type of module, put _delete_=True beside the new `type`."
        ) from error
    except KeyError as error:
        if not (match := re.search(r"(\S+) is not in the (\S+) registry", str(error))):
            raise
        raise UserError(
            f"No {match[2].rpartition(':')[2]} is called {match[1].lstrip(chr(39))}. Check the config's `type`, "
            "and that custom_imports names the module that registers it."
        ) from error


def _nearest(cfg: Config, key: str, strict: bool = False) -> str:
    """Name the real key that ends most like this one, from as near it as there is any."""
    parent, _, last = key.rpartition(".")
    real = [each for each in (*(cfg.get("shorthands") or ()), *_keys(cfg), *sorted(TOP_KEYS)) if each != key]
    for keys in ([each for each in real if each.rpartition(".")[0] == parent], real)[not parent : 2]:
        first = {each.rpartition(".")[2]: each for each in sorted(keys, key=lambda each: ("train" in each, -len(each)))}
        if close := get_close_matches(
            SAID_OTHERWISE.get(last, last), first, 1, 0.6 if strict or keys is not real else 0.4
        ):
            return f" Did you mean {first[close[0]]}?"
    return ""


def _keys(cfg: Config) -> list[str]:
    def under(value: Any, prefix: str) -> Iterator[str]:
        items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        for name, item in items:
            yield from [f"{prefix}.{name}"] if isinstance(value, dict) else ()
            yield from under(item, f"{prefix}.{name}")

    return [key for top in cfg if top in TOP_KEYS and top != "shorthands" for key in under(cfg[top], top)]


def _get(cfg: Config, key: str) -> Any:
    node: Any = cfg
    for part in key.split("."):
        node = node[int(part)] if isinstance(node, list) else node.get(part)
    return node


def _has(cfg: Config, key: str) -> bool:
    return key in _keys(cfg) or key.rpartition(".")[2].isdigit()


def _has_twin(cfg: Config, key: str) -> bool:
    """Whether an entry beside this one is spelt almost alike, as `max_per_img` is beside `max_per_image`."""
    parent, _, last = key.rpartition(".")
    siblings = [each.rpartition(".")[2] for each in _keys(cfg) if each.rpartition(".")[0] == parent]
    return bool(get_close_matches(last, siblings, 1, 0.9))


def _own_imports(cfg: Config) -> list[str]:
    imports = (cfg.get("custom_imports") or {}).get("imports") or []
    return [
        name for name in ([imports] if isinstance(imports, str) else imports) if not name.startswith(("mra_mm", "mm"))
    ]


def _is_read(cfg: Config, name: str) -> bool:
    """Whether the code of the stack or our own takes an entry of this name from anything. A user's code may."""
    pattern = re.compile(rf"""cfg\w*\.{re.escape(name)}\b|['"]{re.escape(name)}['"]|\b{re.escape(name)}: """)
    files = (
        getattr(module, "__file__", None)
        for own, module in list(sys.modules.items())
        if own.startswith(("mm", "mra_mm"))
    )
    return bool(_own_imports(cfg)) or any(
        pattern.search(Path(file).read_text(errors="ignore"))
        for file in files
        if file and file.endswith(".py") and file != __file__
    )
