"""Any model of timm (Wightman 2019) as a classifier's or a detector's backbone."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from mra_mm.errors import UserError

from .adapters import AdaptedBlock
from .cpu_kernels import use_onednn
from .sources import outline, pretrained_weights, takes

STRIDES = (4, 8, 16, 32)
Features = tuple[Tensor, ...]


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Building it downloads nothing. Its first weights are loaded when a new run starts.

    Args:
        model_name, model_args: What `timm.create_model` takes, such as "vit_small_patch14_dinov2.lvd142m".
        size: The side of the images, for a model that holds position embeddings. By default the pretrained one.
        maps: Give four maps (N, C, H, W) at the strides 4 to 32, for a detector's FPN, in place of one vector (N, D).
        frozen_blocks: Freeze the stem and this many blocks after it. None freezes nothing.
        adapter_width: Freeze a plain ViT, and train an adapter of this width in each block that is not among those.
        patch_drop: The share of a ViT's patches that a training step leaves out at random, to save time.
        norm_eval: BatchNorm keeps its pretrained statistics.
        init_cfg: `dict(type="Pretrained")` takes the weights that timm has under this name. A `checkpoint` in it names
            others: a folder, a file or `hf://OWNER/MODEL`.

    Attributes:
        width: The length of the vector.
        normalisation: The `mean` and `std` of the RGB bytes that timm's weights of this name expect.
    """

    timm_model: Any

    def __init__(
        self,
        model_name: str,
        model_args: dict[str, Any] | None = None,
        size: int | None = None,
        maps: bool = False,
        frozen_blocks: int | None = None,
        adapter_width: int | None = None,
        patch_drop: float = 0.0,
        norm_eval: bool = False,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        import timm

        super().__init__(init_cfg)
        if init_cfg and (not isinstance(init_cfg, dict) or init_cfg.get("type") != "Pretrained"):
            raise UserError('TimmBackbone takes init_cfg=dict(type="Pretrained"), or None for random weights.')
        self.model_name, self.maps, self.norm_eval = model_name, maps, norm_eval
        self.model_args = _with_size(model_name, dict(model_args or {}), size, maps)
        if patch_drop and (maps or not 0 < patch_drop < 1 or not takes(outline(model_name, {}), "patch_drop_rate")):
            raise UserError("patch_drop is a share below 1, for a classifier's ViT. Set it to 0.")
        dropping: dict[str, Any] = dict(patch_drop_rate=patch_drop) if patch_drop else {}
        model: Any = timm.create_model(model_name, **self.model_args | dropping)
        use_onednn(model)
        self.timm_model = model
        self.width = getattr(model, "head_hidden_size", model.num_features)
        self.normalisation = {key: [255 * value for value in model.pretrained_cfg[key]] for key in ("mean", "std")}
        self._is_plain_vit = type(model) is timm.models.VisionTransformer
        if maps:
            if self._is_plain_vit:
                raise UserError(f"{model_name} has maps of one stride only. Use ViTTokens, with a SimplePyramid.")
            if not hasattr(model, "forward_intermediates"):
                raise UserError(f"timm gives no feature maps of {model_name}. Choose another backbone.")
            model.prune_intermediate_layers(len(STRIDES), prune_norm=True, prune_head=True)
        if adapter_width:
            self._add_adapters(adapter_width, frozen_blocks or 0)
        elif frozen_blocks is not None:
            for name, layer in self.layer_ids().items():
                model.get_parameter(name).requires_grad_(layer > frozen_blocks)

    def _add_adapters(self, width: int, first: int) -> None:
        from timm.models.vision_transformer import Block

        model = self.timm_model
        if not self._is_plain_vit or any(type(block) is not Block for block in model.blocks):
            raise UserError(f"Adapters need a plain ViT, and {self.model_name} is none. Set adapter_width=None.")
        model.requires_grad_(False)
        for index in range(first, len(model.blocks)):
            model.blocks[index] = AdaptedBlock(model.blocks[index], model.embed_dim, width)

    def init_weights(self) -> None:
        if self.init_cfg:
            weights = pretrained_weights(self.model_name, self.model_args, self.init_cfg.get("checkpoint"))
            self.timm_model.load_state_dict(weights, strict=False)  # adapters are new, and `maps` drops the last layers
        self._is_init = True

    def layer_ids(self) -> dict[str, int]:
        """Number each parameter's layer, by its name in `timm_model`: 0 is the stem, and 1 the first block."""
        from timm.models import group_parameters

        return group_parameters(self.timm_model, self.timm_model.group_matcher(coarse=False), reverse=True)

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for norm in (each for each in self.modules() if self.norm_eval and isinstance(each, _BatchNorm)):
            norm.eval()
        return self

    def forward(self, images: Tensor) -> Features:
        return self._maps(images) if self.maps else (self.timm_model(images),)

    def _maps(self, images: Tensor) -> Features:
        """A model with other strides has its maps resized."""
        sides, maps = (
            images.shape[2:],
            self.timm_model.forward_intermediates(images, len(STRIDES), intermediates_only=True),
        )
        sizes = [tuple(-(-side // stride) for side in sides) for stride in STRIDES]
        return tuple(
            each if each.shape[2:] == size else F.interpolate(each, size, mode="bilinear")
            for each, size in zip(maps, sizes, strict=True)
        )

    @torch.no_grad()
    def map_widths(self) -> list[int]:
        """The channels of the four maps."""
        return [each.size(1) for each in self._maps(torch.zeros(2, 3, 128, 128))]

    def lend_frozen(self, peer: "TimmBackbone") -> None:
        """Make a backbone of the same config hold our frozen parameters, not copies."""
        for name, parameter in self.named_parameters():
            if not parameter.requires_grad:
                owner, _, own_name = name.rpartition(".")
                peer.get_submodule(owner).register_parameter(own_name, parameter)

    def beside(self, peer: "TimmBackbone", images: Tensor) -> tuple[Features, Features]:
        """Return our features and the peer's. What is frozen from the input on runs once."""
        if not (first := next((name for name, each in self.timm_model.named_parameters() if each.requires_grad), "")):
            return (features := self(images)), features
        if not (self._is_plain_vit and first.startswith("blocks.")):
            return self(images), peer(images)
        start, other, tokens = int(first.split(".")[1]), peer.timm_model, list[Tensor]()
        with self.timm_model.blocks[start].register_forward_pre_hook(lambda _, inputs: tokens.append(inputs[0])):
            features = self(images)
        return features, (other.forward_head(other.norm(other.blocks[start:](tokens[0]))),)


def _with_size(model_name: str, arguments: dict[str, Any], size: int | None, maps: bool) -> dict[str, Any]:
    """Where a model can take images of any size, it is asked to."""
    model = outline(model_name, arguments)
    free = dict(dynamic_img_size=True, **(dict(strict_img_size=False) if maps else {}))
    sized = dict(img_size=size) if size and takes(model, "img_size") else {}
    return {key: value for key, value in free.items() if takes(model, key)} | arguments | sized | dict(num_classes=0)
