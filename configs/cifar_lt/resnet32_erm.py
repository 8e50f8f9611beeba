# Plain training on the protocol of Cao et al. 2019. Every other config here holds its differences from this one.
_base_ = ["../_base_/classification.py", "../_base_/datasets/cifar_lt.py"]

model = dict(
    type="LongTailClassifier",
    data_preprocessor=dict(
        type="BatchPreprocessor",
        transforms=[dict(type="BatchCropFlip", padding=4)],
        mean=[125.307, 122.961, 113.8575],
        std=[51.5865, 50.847, 51.255],
        to_rgb=True,
    ),
    backbone=dict(type="CifarResNet", depth=32),
    neck=dict(type="GlobalAveragePooling"),
    head=dict(
        type="LinearClsHead",
        num_classes=10,
        in_channels=64,
        loss=dict(type="SoftmaxLoss"),
        init_cfg=dict(type="Kaiming", layer="Linear", mode="fan_in"),
    ),
    gpu_precision="bf16",
)

optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=2e-4, fused=True))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.2, end=5),
    dict(type="MultiStepLR", milestones=[160, 180], gamma=0.1),
]
train_cfg = dict(type="GraphTrainLoop", max_epochs=200, val_interval=20)
auto_scale_lr = dict(base_batch_size=128)
env_cfg = dict(cudnn_benchmark=False)  # its search takes longer than it saves here
default_hooks = dict(checkpoint=dict(interval=10))
