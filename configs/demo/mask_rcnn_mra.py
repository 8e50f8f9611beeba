# The LVIS recipe, shrunk to learn generated scenes from scratch in minutes on two CPU cores.
_base_ = "../lvis/mask_rcnn_r50_mra.py"

num_classes = 48
width = 32
strides = [4, 8]

model = dict(
    backbone=dict(
        depth=18,
        base_channels=16,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(0, 1),
        frozen_stages=-1,
        norm_eval=False,
        init_cfg=None,
    ),
    neck=dict(in_channels=[16, 32], out_channels=width, num_outs=2),
    rpn_head=dict(
        in_channels=width, feat_channels=width, anchor_generator=dict(scales=[5], ratios=[1.0], strides=strides)
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=width, featmap_strides=strides, roi_layer=dict(sampling_ratio=1)),
        bbox_head=dict(in_channels=width, fc_out_channels=256, num_classes=num_classes),
        mask_roi_extractor=dict(
            out_channels=width, featmap_strides=strides, roi_layer=dict(output_size=10, sampling_ratio=1)
        ),
        mask_head=dict(num_convs=1, in_channels=width, conv_out_channels=width, num_classes=num_classes),
    ),
    train_cfg=dict(
        rpn=dict(sampler=dict(num=32)),
        rpn_proposal=dict(nms_pre=100, max_per_img=50),
        rcnn=dict(sampler=dict(num=32, pos_fraction=0.5), mask_size=20),
    ),
    test_cfg=dict(rpn=dict(nms_pre=100, max_per_img=30), rcnn=dict(max_per_img=100)),
)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadInstances", with_mask=True),
    dict(type="LinearColorJitter", hue=3),  # the hue tells the classes apart
    dict(
        type="RandomView", short_sides=(96,), zoom_in=(1, 1.2), zoom_out=(1, 1.2), crop_zoom=(1, 1.3), min_visible=0.5
    ),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(96, 96), keep_ratio=True),
    dict(type="PackDetInputs"),
]
scenes = dict(_delete_=True, type="ScenesDataset", data_root="work_dirs/demo")
train_dataloader = dict(
    batch_size=8, num_workers=0, persistent_workers=False, dataset=dict(scenes, split="train", pipeline=train_pipeline)
)
val_dataloader = test_dataloader = dict(
    batch_size=8,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(scenes, split="val", test_mode=True, pipeline=test_pipeline),
)

steps = 1500
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-3, weight_decay=0.05, fused=True))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=50),
]
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(checkpoint=dict(interval=500), logger=dict(interval=100))
randomness = dict(seed=0)
