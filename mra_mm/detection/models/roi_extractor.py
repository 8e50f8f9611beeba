"""RoIAlign over the levels of a feature pyramid."""

import torch
import torchvision
from mmcv.ops import RoIAlign
from mmdet.models.roi_heads import SingleRoIExtractor
from mmdet.registry import MODELS
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.ops.roi_align import roi_align


@MODELS.register_module()
class FastRoIExtractor(SingleRoIExtractor):
    """Gives `SingleRoIExtractor`'s features, from tensors of any memory layout.

    Boxes stay in single precision. Under autocast the stock module rounds them, in bfloat16 by up to 4 pixels.
    """

    stock_type = "SingleRoIExtractor"

    def forward(self, feats: tuple[Tensor, ...], rois: Tensor, roi_scale_factor: float | None = None) -> Tensor:
        levels, order = self.map_roi_levels(rois, len(feats)).sort(stable=True)
        if roi_scale_factor is not None:
            rois = self.roi_rescale(rois, roi_scale_factor)
        counts = (levels == torch.arange(len(feats), device=rois.device)[:, None]).sum(1).tolist()
        # Levels without RoIs take part too, so that every rank has a gradient for every parameter.
        pooled = [_pool(*parts) for parts in zip(self.roi_layers, feats, rois[order].split(counts), strict=True)]
        if rois.is_cuda:
            return torch.cat(pooled).index_select(0, order.argsort())
        pixel_rows = torch.cat([part.permute(0, 2, 3, 1) for part in pooled])  # the layout that they are in
        return pixel_rows.index_select(0, order.argsort()).permute(0, 3, 1, 2)


def _pool(layer: RoIAlign, features: Tensor, rois: Tensor) -> Tensor:
    if not isinstance(layer, RoIAlign) or layer.pool_mode != "avg":
        raise UserError("FastRoIExtractor pools with average RoIAlign. Use SingleRoIExtractor for other layers.")
    options = (layer.output_size, layer.spatial_scale, layer.sampling_ratio)
    if features.is_cpu and layer.aligned:
        return roi_align(features.float(), rois, *options).to(features.dtype)
    return torchvision.ops.roi_align(features.float(), rois, *options, layer.aligned).to(features.dtype)
