"""The stock mmdet model that has the same weights and results as one of ours."""

from typing import Any

from mra_mm.errors import UserError

STOCK_TYPES = {
    "BatchedMaxIoUAssigner": "MaxIoUAssigner",
    "DeviceRandomSampler": "RandomSampler",
    "FastRoIExtractor": "SingleRoIExtractor",
    "LongTailBBoxHead": "Shared2FCBBoxHead",
    "LongTailCascadeRoIHead": "CascadeRoIHead",
    "LongTailMaskHead": "FCNMaskHead",
    "LongTailRCNN": "MaskRCNN",
    "LongTailRoIHead": "StandardRoIHead",
    "PartlyFrozenRCNN": "MaskRCNN",
    "SparseRPNHead": "RPNHead",
    "WinogradConv2d": "Conv2d",
}
TRAINING_ONLY = ("mixup", "rml", "ahrl")  # entries of a box head


def as_stock(cfg: Any) -> Any:
    """Return a model's config on mmdet's own modules, without the parts that only train. The losses stay."""
    if isinstance(cfg, list | tuple):
        return type(cfg)(map(as_stock, cfg))
    if not isinstance(cfg, dict):
        return cfg
    if cfg.get("norcal"):
        raise UserError("mmdet's box head has no NorCal, so it would give other scores. Set norcal=None.")
    return type(cfg)(
        {
            key: STOCK_TYPES.get(value, value) if key == "type" else as_stock(value)
            for key, value in cfg.items()
            if key not in (*TRAINING_ONLY, "train_only", "norcal")
        }
    )
