_base_ = "runtime.py"

default_scope = "mmdet"
custom_imports = dict(imports=["mra_mm.detection"])

default_hooks = dict(
    logger=dict(log_metric_by_epoch=False),
    checkpoint=dict(by_epoch=False, interval=5000),
    scored_only=dict(type="ScoredOnlyHook"),
)
visualizer = dict(type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
log_processor = dict(window_size=50, by_epoch=False)

# On the command line, --cfg-options num_classes=80 sets all the keys listed for it.
shorthands = dict(
    num_classes=["model.roi_head.bbox_head.num_classes", "model.roi_head.mask_head.num_classes"],
    data_root=[f"{split}_dataloader.dataset.data_root" for split in ("train", "val", "test")],
)
