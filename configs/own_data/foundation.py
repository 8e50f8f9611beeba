# Tuning DINOv2-S for a long tail, on images held in memory. `mra-mm init` fills in the data, the size and the length.
_base_ = "classifier.py"

# Classes are drawn in proportion to their sizes to this power. The loss takes that prior off, and a little more,
# because a rare class's few images are soon learnt by heart.
power = 0.4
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
        type="CosineHead", num_classes=10, scale=25, whitened=True, loss=dict(type="LogitAdjustedLoss", tau=power + 0.3)
    ),
    gpu_precision="bf16",
)
custom_hooks = [dict(type="ClassMeansHook", per_class=64)]
train_dataloader = dict(batch_size=16, sampler=dict(type="TemperedSampler", power=power))

optim_wrapper = dict(
    _delete_=True,
    constructor="LayerwiseRates",
    optimizer=dict(type="AdamW", lr=2e-5, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(layer_decay=0.9, head_lr=3e-3),
)
train_cfg = dict(max_epochs=10)
del power
