# Tuning DINOv2-S for a long tail, on images held in memory. `mra-mm init` fills in the data, the size and the length.
_base_ = "classifier.py"

power = 0.3  # classes are drawn in proportion to their sizes to this power, and the loss takes that prior off
model = dict(
    _delete_=True,
    type="LongTailClassifier",
    data_preprocessor=dict(
        type="BatchPreprocessor",
        transforms=[dict(type="BatchResizedCrop", areas=(0.85, 1.25), most_stretch=1, flip_prob=0)],
    ),
    backbone=dict(
        type="TimmBackbone", model_name="vit_small_patch14_dinov2.lvd142m", size=224, init_cfg=dict(type="Pretrained")
    ),
    head=dict(
        type="CosineHead", num_classes=10, scale=25, centred=True, loss=dict(type="LogitAdjustedLoss", tau=power)
    ),
    gpu_precision="bf16",
)
custom_hooks = [dict(type="ClassMeansHook", per_class=12)]
train_dataloader = dict(batch_size=16, sampler=dict(type="TemperedSampler", power=power))

optim_wrapper = dict(
    _delete_=True,
    constructor="LayerwiseRates",
    optimizer=dict(type="AdamW", lr=6e-5, weight_decay=0.05, fused=True, capturable=True),
    paramwise_cfg=dict(layer_decay=0.9, head_lr=1e-3),
)
train_cfg = dict(_delete_=True, type="GraphTrainLoop", max_epochs=10, val_interval=5)
del power
