"""What today's runs record, worked out for older ones. The files themselves are never changed."""

import re
from typing import Any

# The classifiers of all the heads that release 0.1.0 could draw. Later checkpoints name their own.
_CLASSIFIERS = re.compile(r"head\.(fc|norm_product)\.weight|roi_head\.bbox_head(\.\d+)?\.fc_cls\.weight")


def describe_by_names(state: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's `task`, `class_weights` and `clusters`."""
    keys = list(filter(_CLASSIFIERS.fullmatch, state))
    clusters = [key for key in state if key.endswith(".ahrl.clusters")]
    task = "classification" if any(key.startswith("head.") for key in state) else "detection"
    return dict(task=task, class_weights=keys[-1] if keys else None, clusters=clusters[-1] if clusters else None)
