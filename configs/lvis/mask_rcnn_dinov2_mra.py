# MRA on a frozen DINOv2-B: MR-mixup on the tokens' features, and class means as RML's peer.
_base_ = ["../_base_/models/token_rcnn.py", "../_base_/datasets/lvis_v1.py", "../_base_/detection_runtime.py"]

width = 256
model = dict(
    gpu_precision="bf16",
    backbone=dict(model_name="vit_base_patch14_dinov2.lvd142m"),
    neck=dict(in_channels=4 * 768, out_channels=width, depth=3),
    rpn_head=dict(in_channels=width),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=width),
        bbox_head=dict(
            num_classes=1203, in_channels=width, token_channels=768, fc_out_channels=1024, mixup=dict(type="MRMixup")
        ),
        mask_roi_extractor=dict(out_channels=width, roi_layer=dict(sampling_ratio=0)),
        mask_head=dict(num_convs=4, in_channels=width, conv_out_channels=width),
    ),
    train_cfg=dict(rpn=dict(nms_pre=1000, max_per_img=400), rcnn=dict(proposals=256, jittered=128, masks=64)),
    test_cfg=dict(rpn=dict(nms_pre=3000, max_per_img=1000), rcnn=dict(max_per_img=300)),
)
train_dataloader = dict(sampler=dict(type="RepeatFactorSampler", threshold="auto"))

# 90,000 steps at a total batch of 16. With another batch, the rate and all step counts scale.
train_cfg = dict(type="ResumableIterLoop", max_iters=90_000, val_interval=30_000)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
optim_wrapper = dict(optimizer=dict(period=1, momentum=0.95), paramwise_cfg=dict(head_lr=5e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=500),
]
auto_scale_lr = dict(enable=True, base_batch_size=16)
