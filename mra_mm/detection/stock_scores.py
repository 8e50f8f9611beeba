"""A detector on mmdet's own modules alone, for inference: its losses only have to turn logits into the same scores."""

from typing import Any

from mmdet.registry import MODELS

from .losses.seesaw import LongTailSeesawLoss
from .losses.sigmoid import SigmoidLoss
from .stock import as_stock


def as_stock_with_scores(cfg: dict[str, Any]) -> dict[str, Any]:
    """A loss whose scores no stock one gives stays."""
    cfg = as_stock(cfg)
    heads = cfg.get("roi_head", {}).get("bbox_head", [])
    for head in heads if isinstance(heads, list) else [heads]:
        activation = getattr(MODELS.get(head.get("loss_cls", {}).get("type", "")), "get_activation", None)
        if activation is SigmoidLoss.get_activation:
            head["loss_cls"] = dict(type="CrossEntropyCustomLoss", use_sigmoid=True, num_classes=head["num_classes"])
        elif activation is LongTailSeesawLoss.get_activation:
            head["loss_cls"] = dict(type="SeesawLoss", num_classes=head["num_classes"])
    return cfg
