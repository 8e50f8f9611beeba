"""Finding the recipe that fits a trained detector's weights, for `init --weights`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError
from mra_mm.runs.checkpoints import Checkpoint, read_checkpoint, stored_classes, stored_counts
from mra_mm.runs.folder import find_checkpoint

from . import timing
from .detector_text import FPNPlan
from .networks import ResNet, timm_of_run
from .token_plan import TokenPlan

SOFTMAX = dict(cls_predictor_cfg=dict(type="Linear"), loss_cls=dict(type="CrossEntropyLoss"))
DEPTHS = {(2, False): 18, (6, False): 34, (6, True): 50, (23, True): 101}  # by the third stage's blocks, and their kind
BY_CLASS = ("fc_cls", "fc_reg", "mask_head", "rml")


@dataclass(frozen=True)
class Start:
    """A plan that has its network, the classes that its weights know, and each tensor's shape."""

    plan: FPNPlan | TokenPlan
    classes: tuple[str, ...]
    shapes: dict[str, tuple[int, ...]]

    def require_fit(self, text: str) -> None:
        """The model of this config must have the checkpoint's layers, but for those that depend on the classes."""
        with timing.trainable(text) as (_, model, _):
            own = {key: tuple(value.shape) for key, value in model.state_dict().items()}
        for key in sorted(own.keys() | self.shapes.keys()):
            if own.get(key) != self.shapes.get(key) and not any(map(key.__contains__, (*BY_CLASS, "loss", "tracked"))):
                raise _another_model(self.plan.weights, f"they differ in {key}")


def start_from(weights: Path) -> Start:
    from mra_mm.engine.own_call import own_call

    with own_call():
        checkpoint = read_checkpoint(path := find_checkpoint(weights, False))
        state, classes = checkpoint["state_dict"], stored_classes(checkpoint)
        if "roi_head.bbox_head.fc_cls.weight" not in state:
            raise _another_model(path, "it is no Faster or Mask R-CNN")
        if not classes:
            raise UserError(f"{path} holds no class names. Use a checkpoint that training wrote.")
        plan = _ours(path, state) if stored_counts(checkpoint) else _stock(path, checkpoint, len(classes))
    return Start(plan, classes, {key: tuple(value.shape) for key, value in state.items()})


def _ours(path: Path, state: dict[str, Any]) -> FPNPlan | TokenPlan:
    from mra_mm.deploy.trained import open_trained

    trained = open_trained(path)
    model, steps = trained.cfg.model.to_dict(), trained.task.image_steps(trained.cfg)
    if model["backbone"]["type"] == "ViTTokens":
        size = max((max(step["scale"]) for step in steps if step["type"] == "Resize"), default=0)
        return TokenPlan(timm_of_run(model), path, size)
    head = {key: model["roi_head"]["bbox_head"].get(key, usual) for key, usual in SOFTMAX.items()}
    network = timm_of_run(model) if model["backbone"]["type"] == "TimmBackbone" else _resnet(path, state)
    return FPNPlan(network, model["neck"].get("out_channels") == 64, weights=path, head=head)


def _stock(path: Path, checkpoint: Checkpoint, classes: int) -> FPNPlan:
    """The config inside a checkpoint is code, so it is only searched."""
    state, meta = checkpoint["state_dict"], checkpoint["meta"]
    if "style='caffe'" in str(meta.get("cfg") or meta.get("config")).replace('"', "'"):
        raise _another_model(path, "its ResNet has Caffe's style")
    if len(state["roi_head.bbox_head.fc_cls.weight"]) != classes + 1:
        raise _another_model(path, "its classifier is no softmax")
    return FPNPlan(_resnet(path, state), small=False, weights=path, head=SOFTMAX)


def _resnet(path: Path, state: dict[str, Any]) -> ResNet:
    blocks = len({key.split(".")[2] for key in state if key.startswith("backbone.layer3.")})
    if not (depth := DEPTHS.get((blocks, "backbone.layer3.0.conv3.weight" in state))):
        raise _another_model(path, "its backbone is no ResNet")
    return ResNet(depth)


def _another_model(path: Path | None, why: str) -> UserError:
    return UserError(
        f"--weights takes a detector that init can write, and {path} is another: {why}. To start from it, inherit its "
        'config, set load_from, and add custom_hooks = [dict(type="ClassRowsHook")], which matches classes by name.'
    )
