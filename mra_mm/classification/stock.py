"""The stock mmpretrain classifier that gives the same scores as one of ours."""

from typing import Any

import torch
from mmpretrain.models.heads import LinearClsHead
from torch import Tensor, nn

from .classifiers import LongTailClassifier
from .heads import CosineHead, LogitAdjustedHead, LWSHead, RMLHead, TauNormHead

OWN_ARGUMENTS = ("mix", "keep_clean", "freeze_backbone", "channels_last", "gpu_precision", "rml")
AFFINE_HEADS = (LogitAdjustedHead, LWSHead, RMLHead, TauNormHead)


def as_stock(cfg: dict[str, Any], model: nn.Module) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the config and the weights for a model in evaluation mode. Only a backbone of ours stays ours."""
    cfg, state, head = dict(cfg), dict(model.state_dict()), model.head
    if isinstance(model, LongTailClassifier):
        cfg = {key: value for key, value in cfg.items() if key not in OWN_ARGUMENTS} | dict(type="ImageClassifier")
    if (cfg.get("data_preprocessor") or {}).get("type") == "BatchPreprocessor":
        kept = {key: value for key, value in cfg["data_preprocessor"].items() if key != "transforms"}
        cfg["data_preprocessor"] = kept | dict(type="ClsDataPreprocessor")
    cfg["head"] = {key: value for key, value in cfg["head"].items() if key != "loss"}
    if type(head) is CosineHead:
        # Outside training, ArcFace's head is a scaled cosine.
        cfg["head"] = dict(type="ArcFaceClsHead", scale=head.scale, **_sizes(head))
        state["head.norm_product.weight"] = head.fc.weight
    elif type(head) in AFFINE_HEADS:
        cfg["head"] = dict(type="LinearClsHead", **_sizes(head))
        state["head.fc.weight"], state["head.fc.bias"] = _affine_map(head)
    return cfg, state


def _sizes(head: LinearClsHead) -> dict[str, int]:
    return dict(num_classes=head.num_classes, in_channels=head.in_channels)


@torch.no_grad()
def _affine_map(head: LinearClsHead) -> tuple[Tensor, Tensor]:
    """Read the weight (C, D) and the bias (C,) off the head's own answers to zero and to each unit vector."""
    probes = torch.cat([torch.zeros(1, head.in_channels), torch.eye(head.in_channels)])
    logits = head.double()((probes.double(),))
    head.float()
    return (logits[1:] - logits[0]).T.float(), logits[0].float()
