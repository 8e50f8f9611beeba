# Fine-tuning an ImageNet ResNet-18 with Balanced Softmax, on images held in memory. `mra-mm init` fills in the data.
_base_ = "../_base_/classification.py"

model = dict(
    type="LongTailClassifier",
    data_preprocessor=dict(
        type="BatchPreprocessor",
        transforms=[dict(type="BatchCropFlip", padding=16)],
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        to_rgb=True,
    ),
    backbone=dict(type="ResNet", depth=18, init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet18.a1_in1k")),
    neck=dict(type="GlobalAveragePooling"),
    head=dict(type="LinearClsHead", num_classes=10, in_channels=512, loss=dict(type="BalancedSoftmaxLoss")),
    gpu_precision="bf16",
)

pipeline = [dict(type="ResizeEdge", scale=224), dict(type="CenterCrop", crop_size=224), dict(type="PackInputs")]
# mmpretrain's own train.py would switch the last two on.
in_memory = dict(collate_fn=dict(type="whole_batch"), persistent_workers=False, pin_memory=False)
train_dataloader = dict(
    batch_size=64,
    dataset=dict(type="InMemory", dataset=dict(type="LabelledImages", source="data/train"), pipeline=pipeline),
    sampler=dict(type="ShuffleSampler"),
    **in_memory,
)
val_dataloader = test_dataloader = dict(
    batch_size=64,
    dataset=dict(type="InMemory", dataset=dict(type="LabelledImages", source="data/val"), pipeline=pipeline),
    sampler=dict(type="DefaultSampler", shuffle=False),
    **in_memory,
)

# timm's weights are fine-tuned with AdamW. The new head learns ten times as fast as the backbone.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0, custom_keys=dict(head=dict(lr_mult=10))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
train_cfg = dict(by_epoch=True, max_epochs=30, val_interval=5)
default_hooks = dict(logger=dict(interval=20))
randomness = dict(seed=0)
