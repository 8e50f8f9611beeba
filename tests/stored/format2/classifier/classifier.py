auto_scale_lr = dict(base_batch_size=128)
custom_imports = dict(
    imports=[
        "mra_mm.classification",
    ]
)
default_hooks = dict(
    checkpoint=dict(interval=10, max_keep_ckpts=3, type="CheckpointHook"),
    counts=dict(type="ClassCountsHook"),
    logger=dict(interval=50, type="LoggerHook"),
    runtime_info=dict(type="DeferredLogHook"),
)
default_scope = "mmpretrain"
env_cfg = dict(
    cudnn_benchmark=False, dist_cfg=dict(backend="nccl"), mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0)
)
launcher = "none"
load_from = None
log_level = "ERROR"
model = dict(
    backbone=dict(base_channels=2, stem_channels=2, type="ResNet10"),
    data_preprocessor=dict(
        mean=[
            125.307,
            122.961,
            113.8575,
        ],
        std=[
            51.5865,
            50.847,
            51.255,
        ],
        to_rgb=True,
        transforms=[
            dict(padding=4, type="BatchCropFlip"),
        ],
        type="BatchPreprocessor",
    ),
    gpu_precision="bf16",
    head=dict(
        in_channels=16,
        init_cfg=dict(layer="Linear", mode="fan_in", type="Kaiming"),
        loss=dict(type="SoftmaxLoss"),
        num_classes=3,
        type="LinearClsHead",
    ),
    mix=dict(alpha=1.0, tau=1.0, type="MRMixup"),
    neck=dict(type="GlobalAveragePooling"),
    rml=dict(weighting="class_balanced"),
    type="RMLClassifier",
)
optim_wrapper = dict(optimizer=dict(fused=True, lr=0.1, momentum=0.9, type="SGD", weight_decay=0.0002))
param_scheduler = [
    dict(end=5, start_factor=0.2, type="LinearLR"),
    dict(
        gamma=0.1,
        milestones=[
            160,
            180,
        ],
        type="MultiStepLR",
    ),
]
randomness = dict(seed=0)
resume = False
runner_type = "LongTailRunner"
test_cfg = dict()
test_dataloader = dict(
    batch_size=500,
    collate_fn=dict(type="whole_batch"),
    dataset=dict(
        dataset=dict(
            only="/project/classifier/splits/ae0285066e571e72.json",
            source="/project/folders/train",
            type="LabelledImages",
        ),
        pipeline=[],
        type="InMemory",
    ),
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
test_evaluator = dict(type="ShotGroupMetric")
train_cfg = dict(max_epochs=1, type="GraphTrainLoop", val_interval=20)
train_dataloader = dict(
    batch_size=8,
    collate_fn=dict(type="whole_batch"),
    dataset=dict(
        dataset=dict(
            source="/project/folders/train",
            type="LabelledImages",
            without="/project/classifier/splits/ae0285066e571e72.json",
        ),
        pipeline=[],
        type="InMemory",
    ),
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(start_epoch=160, type="DeferredSampler"),
)
val_cfg = dict()
val_dataloader = dict(
    batch_size=500,
    collate_fn=dict(type="whole_batch"),
    dataset=dict(
        dataset=dict(
            only="/project/classifier/splits/ae0285066e571e72.json",
            source="/project/folders/train",
            type="LabelledImages",
        ),
        pipeline=[],
        type="InMemory",
    ),
    persistent_workers=False,
    pin_memory=False,
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
val_evaluator = dict(type="ShotGroupMetric")
work_dir = "classifier"
