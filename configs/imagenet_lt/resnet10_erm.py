# Plain training of ResNet-10 on ImageNet-LT, on the paper's schedule.
_base_ = ["../_base_/classification.py", "../_base_/datasets/imagenet_lt.py"]

model = dict(
    type="LongTailClassifier",
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True),
    backbone=dict(type="ResNet10"),
    neck=dict(type="GlobalAveragePooling"),
    head=dict(type="LinearClsHead", num_classes=1000, in_channels=512, loss=dict(type="SoftmaxLoss")),
    gpu_precision="bf16",
)

# The paper names no weight decay for this set.
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.2, momentum=0.9, weight_decay=5e-4))
param_scheduler = [dict(type="CosineAnnealingLR", T_max=90)]
train_cfg = dict(by_epoch=True, max_epochs=90, val_interval=10)
auto_scale_lr = dict(base_batch_size=256)
