# Our own recipe: MRA with logit adjustment, stronger augmentation, more weight decay and a cosine schedule.
_base_ = "resnet32_erm.py"

model = dict(
    type="RMLClassifier",
    data_preprocessor=dict(
        transforms=[
            dict(type="BatchCropFlip", padding=4),
            dict(type="BatchAutoAugment", policy="cifar10"),
            dict(type="BatchCutout", size=16),
        ]
    ),
    head=dict(type="LogitAdjustedHead", tau=0.25, loss=dict(type="LogitAdjustedLoss", tau=1.0)),
    mix=dict(type="MRMixup", alpha=1.0, tau=1.0, cut_prob=0.5),
    rml=dict(weighting="none"),
)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-3))
param_scheduler = [dict(type="LinearLR", start_factor=0.2, end=5), dict(type="CosineAnnealingLR", begin=5, end=200)]
