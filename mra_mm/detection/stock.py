"""The stock mmdet model that has the same weights and results as one of ours."""

from typing import Any

STOCK_TYPES = {
    "BatchedMaxIoUAssigner": "MaxIoUAssigner",
    "DeviceRandomSampler": "RandomSampler",
    "FastRoIExtractor": "SingleRoIExtractor",
    "LongTailBBoxHead": "Shared2FCBBoxHead",
    "LongTailMaskHead": "FCNMaskHead",
    "LongTailRCNN": "MaskRCNN",
    "LongTailRoIHead": "StandardRoIHead",
    "SparseRPNHead": "RPNHead",
    "WinogradConv2d": "Conv2d",
}
TRAINING_ONLY = ("mixup", "rml")


def as_stock(cfg: Any) -> Any:
    """Return a model's config on mmdet's own modules, without MR-mixup and the peer. The losses stay."""
    if isinstance(cfg, list | tuple):
        return type(cfg)(map(as_stock, cfg))
    if not isinstance(cfg, dict):
        return cfg
    return type(cfg)(
        {
            key: STOCK_TYPES.get(value, value) if key == "type" else as_stock(value)
            for key, value in cfg.items()
            if key not in TRAINING_ONLY
        }
    )
