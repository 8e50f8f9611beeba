# The detector that `mra-mm init` inherits. Each image comes in one fixed view, so its tokens are computed once.
_base_ = ["../_base_/models/token_rcnn.py", "../_base_/datasets/lvis_v1.py", "../_base_/detection_runtime.py"]

model = dict(backbone=dict(cache_gb=20))  # on disk; tokens beyond it are computed as needed

_fixed = dict(zoom_in_prob=0, zoom_out_prob=0, crop_prob=0, flip_prob=0)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadInstances", with_mask=True, keep_boxes=True),
    dict(type="RandomView", short_sides=(448,), max_long_side=448, **_fixed),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(448, 448), keep_ratio=True),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(
    batch_size=1,
    num_workers=0,
    persistent_workers=False,
    sampler=dict(type="RepeatFactorSampler", threshold=0.02),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(num_workers=0, persistent_workers=False, dataset=dict(pipeline=test_pipeline))

train_cfg = dict(type="ResumableIterLoop", max_iters=4000, val_interval=4000)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=100),
]
default_hooks = dict(checkpoint=dict(interval=1000))
del _fixed
