"""A plain ViT as a detector's backbone: its tokens, laid out as maps."""

from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor

from mra_mm.errors import UserError

from .feature_cache import FeatureCache, digest
from .sources import outline
from .timm_backbone import Features, TimmBackbone

TAPS = 4


@MODELS.register_module()
class ViTTokens(TimmBackbone):
    """Give the tokens (N, D, H / patch, W / patch) of four evenly spaced blocks. A `SimplePyramid` takes them.

    Args:
        model_name, model_args, init_cfg: As in `TimmBackbone`.
        frozen: Nothing in it learns, unless `adapter_width` or `frozen_blocks` says what does, as in `TimmBackbone`.
        cache_gb: Training on one image a batch keeps a frozen network's tokens on disk, up to this many gigabytes.
            That pays where each image comes in one or two fixed views.
    """

    training_only = ("cache_gb",)

    def __init__(
        self,
        model_name: str,
        model_args: dict[str, Any] | None = None,
        frozen: bool = True,
        frozen_blocks: int | None = None,
        adapter_width: int | None = None,
        cache_gb: float = 0,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        import timm

        if type(outline(model_name, model_args or {})) is not timm.models.VisionTransformer:
            raise UserError(f"ViTTokens needs a plain ViT, and {model_name} is none. Use TimmBackbone(maps=True).")
        arguments = dict(model_args or {}, dynamic_img_pad=True)
        super().__init__(
            model_name, arguments, frozen_blocks=frozen_blocks, adapter_width=adapter_width, init_cfg=init_cfg
        )
        depth = len(self.timm_model.blocks)
        self.taps = [-(-depth * (tap + 1) // TAPS) - 1 for tap in range(TAPS)]
        self.timm_model.prune_intermediate_layers(1, prune_head=True)
        if frozen and frozen_blocks is None and not adapter_width:
            self.requires_grad_(False)
        self.cache = FeatureCache(cache_gb) if cache_gb > 0 else None
        self._identity = (-1, "")

    def forward(self, images: Tensor) -> Features:
        learns = any(each.requires_grad for each in self.parameters())
        if learns or not (self.training and self.cache and len(images) == 1):
            return self._tokens(images)
        device = images.device.type
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else images.dtype
        key = digest(self._weights(), f"{device} {precision}", images)
        stored = self.cache.fetch(key, lambda: self._to_store(images))
        return tuple(stored.to(images.device, precision).permute(0, 1, 4, 2, 3))

    def _tokens(self, images: Tensor) -> Features:
        """They stay channels-last, as the ViT has them."""
        model, distinct = self.timm_model, sorted(set(self.taps))
        found = model.forward_intermediates(images, distinct, norm=True, output_fmt="NLC", intermediates_only=True)
        grid = model.patch_embed.dynamic_feat_size(images.shape[2:])
        return tuple(found[distinct.index(tap)].unflatten(1, grid).permute(0, 3, 1, 2) for tap in self.taps)

    def _to_store(self, images: Tensor) -> Tensor:
        """With no dropout and no random draw, so that a stored result stands for a computed one in every way."""
        self.timm_model.eval()
        return torch.stack([each.permute(0, 2, 3, 1) for each in self._tokens(images)]).half()

    def _weights(self) -> str:
        """A digest of all that the network computes with. It is made anew when a weight has been written."""
        import timm

        if (version := sum(each._version for each in self.parameters())) != self._identity[0]:
            made_by = f"{self.model_name} {sorted(self.model_args.items())} {timm.__version__} {torch.__version__}"
            self._identity = version, digest(made_by, *self.state_dict().values())
        return self._identity[1]
