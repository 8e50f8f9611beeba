"""A trained classifier on mmpretrain's own modules, as far as they can give the same scores."""

import inspect
from typing import Any

import torch
from mmpretrain.models.heads import LinearClsHead
from mmpretrain.models.necks import GlobalAveragePooling
from torch import Tensor, nn

from mra_mm.backbones import TimmBackbone
from mra_mm.backbones.adapters import Adapter
from mra_mm.engine.declarations import Entry, declared_here

from .methods.heads import as_linear_head

State = dict[str, Tensor]


def stock_form(cfg: Entry, model: Any) -> tuple[Entry, State]:
    """Complete a config whose modules already have their stock types, and return it with its weights.

    A head whose stock form has other weights gives its config and those weights in a method, `as_stock`.
    """
    state, head = dict(model.state_dict()), getattr(model, "head", None)
    if head is None:
        return cfg, state
    centre, unseen = getattr(head, "centre", None), getattr(model, "unseen", ())
    pools = not model.with_neck or (type(model.neck) is GlobalAveragePooling and cfg["neck"].get("dim", 2) == 2)
    as_stock = as_linear_head if unseen and type(head) is LinearClsHead else declared_here(type(head), "as_stock")
    if centre is not None and not pools:
        as_stock = centre = None
    if isinstance(backbone := getattr(model, "backbone", None), TimmBackbone):
        _write_out_defaults(cfg, model)
    if as_stock:
        cfg["head"], weights = as_stock(head)
        state |= {f"head.{key}": value for key, value in weights.items()}
    elif not _needs_loss(head):
        cfg.get("head", {}).pop("loss", None)
    if unseen and as_stock is not as_linear_head:  # only a bias can keep a class from being predicted
        cfg["type"] = "LongTailClassifier"
    is_timm = isinstance(backbone, TimmBackbone) and not any(isinstance(each, Adapter) for each in backbone.modules())
    if is_timm := is_timm and not (backbone.maps or model.with_neck):  # type: ignore[union-attr]
        cfg["backbone"] = dict(type="TimmClassifier", model_name=model.backbone.model_name, **model.backbone.model_args)
        state = {key.replace("backbone.timm_model.", "backbone.", 1): value for key, value in state.items()}
    if is_timm or (as_stock and centre is not None):
        # `TimmClassifier` gives a bare tensor, which this neck turns into the tuple that a head takes.
        width = head.in_channels
        gap_dim = 2 if model.with_neck else 0
        cfg["neck"] = dict(type="LinearNeck", in_channels=width, out_channels=width, gap_dim=gap_dim, norm_cfg=None)
        state |= {"neck.fc.weight": torch.eye(width), "neck.fc.bias": torch.zeros(width)}
        if as_stock and centre is not None:
            state |= {"neck.fc.weight": head.whitening, "neck.fc.bias": -head.whitening @ centre}
    return cfg, state


def _write_out_defaults(cfg: Entry, model: Any) -> None:
    """Our classifier takes these from the backbone, and the stock one does not."""
    cfg["data_preprocessor"] = dict(model.backbone.normalisation, to_rgb=True) | (cfg.get("data_preprocessor") or {})
    if not model.with_neck:
        cfg["head"].setdefault("in_channels", model.backbone.width)


def _needs_loss(head: nn.Module) -> bool:
    argument = inspect.signature(type(head)).parameters.get("loss")
    return argument is not None and argument.default is argument.empty
