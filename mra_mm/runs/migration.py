"""What today's runs record, worked out for older ones. The files themselves are never changed."""

import re
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError

# The classifiers of all the heads that release 0.1.0 could draw. Later checkpoints name their own.
_CLASSIFIERS = re.compile(r"head\.(fc|norm_product)\.weight|roi_head\.bbox_head(\.\d+)?\.fc_cls\.weight")


def describe_by_names(state: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's `task`, `class_weights` and `clusters`."""
    keys = list(filter(_CLASSIFIERS.fullmatch, state))
    clusters = [key for key in state if key.endswith(".ahrl.clusters")]
    task = "classification" if any(key.startswith("head.") for key in state) else "detection"
    return dict(task=task, class_weights=keys[-1] if keys else None, clusters=clusters[-1] if clusters else None)


def unrecorded_config(checkpoint: Path, candidates: list[Path], experiment: str) -> Path:
    """Without a record, take the config that the checkpoint's experiment is named after, or the only one."""
    named = [file for file in candidates if file.stem == re.sub(r"_\d{8}_\d{6}$", "", experiment)]
    if len(found := named or candidates) != 1:
        held = f"{len(found)} configs" if found else "no config"
        raise UserError(f"The folder of {checkpoint} holds {held}. Name the right one with --config.")
    return found[0]
