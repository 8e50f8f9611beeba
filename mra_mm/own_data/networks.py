"""The backbone that `init` writes into a config: one of the two stock ResNets, or any of timm's."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
RESNETS = {"resnet18": 18, "resnet50": 50}
SMALLEST, LARGEST = 56, 224  # pixels a side: larger images cost far more than they gain


@dataclass(frozen=True)
class ResNet:
    depth: int
    sizes: tuple[int, ...] = (64, 96, 128, 160, 224)

    def __str__(self) -> str:
        return f"ResNet-{self.depth}"


@dataclass(frozen=True)
class Timm:
    """Attributes:
    model_name, model_args, checkpoint, mean, std: As in `backbones.sources.Source`.
    sizes: The sides of the images that it can be given.
    blocks: Its layers after the stem.
    patch: The side of a patch, if it is a plain ViT, which can take adapters and leave patches out. Otherwise 0.
    width: The channels of its last layer.
    """

    model_name: str
    model_args: dict[str, Any] = field(hash=False)
    checkpoint: Path | str | None
    mean: list[float] = field(hash=False)
    std: list[float] = field(hash=False)
    sizes: tuple[int, ...]
    blocks: int
    patch: int
    width: int

    @property
    def is_vit(self) -> bool:
        return self.patch > 0

    def __str__(self) -> str:
        return self.model_name


Network = ResNet | Timm


def find_network(name: str) -> Network:
    if name.lower() in RESNETS:
        return ResNet(RESNETS[name.lower()])
    from mra_mm.backbones.sources import find_source

    source = find_source(name)
    return _described(source.model_name, source.model_args, source.checkpoint, source.mean, source.std, source.size)


def network_of_run(model: dict[str, Any], source: Path) -> Network:
    """Return the backbone of a trained classifier's config. A timm model keeps its size, which its weights may hold."""
    backbone = model.get("backbone", {})
    depth, is_usual = backbone.get("depth"), backbone.keys() <= {"type", "depth", "init_cfg"}
    if backbone.get("type") == "ResNet" and depth in RESNETS.values() and is_usual:
        return ResNet(depth)
    if backbone.get("type") != "TimmBackbone" or model.get("neck") or model["head"]["type"] != "CosineHead":
        raise UserError(
            f"--weights takes a run, not an export, of a model that init can write, and {source} is another. "
            "To start from it, inherit its config and set load_from."
        )
    return timm_of_run(model)


def timm_of_run(model: dict[str, Any]) -> Timm:
    from mra_mm.backbones import TimmBackbone

    backbone, preprocessor = model["backbone"], model.get("data_preprocessor", {})
    name, arguments = backbone["model_name"], dict(backbone.get("model_args") or {})
    built = TimmBackbone(name, arguments)
    mean, std = (list(preprocessor.get(key) or built.normalisation[key]) for key in ("mean", "std"))
    size = backbone.get("size") or built.timm_model.pretrained_cfg["input_size"][-1]
    return replace(_described(name, arguments, None, mean, std, size), sizes=(size,))


def _described(name: str, arguments: Any, checkpoint: Any, mean: list[float], std: list[float], size: int) -> Timm:
    from timm.models import VisionTransformer, group_parameters

    from mra_mm.backbones.sources import outline, takes

    model = outline(name, arguments)
    step = model.patch_embed.patch_size[0] if takes(model, "dynamic_img_size") else 32
    is_fixed = takes(model, "img_size") and not takes(model, "dynamic_img_size")
    sizes = (
        (size,) if is_fixed else tuple(each for each in range(step, min(size, LARGEST) + 1, step) if each >= SMALLEST)
    )
    blocks = max(group_parameters(model, model.group_matcher(coarse=False)))
    patch = step * (type(model) is VisionTransformer)
    return Timm(name, arguments, checkpoint, mean, std, sizes or (size,), blocks, patch, model.num_features)
