# Decoupling: plain training, then a fresh classifier on the frozen backbone (cRT).
_base_ = "resnet32_erm.py"

stage2 = dict(
    model=dict(freeze_backbone=True),
    train_dataloader=dict(sampler=dict(type="ClassBalancedSampler")),
    param_scheduler=[dict(type="CosineAnnealingLR", T_max=10)],
    train_cfg=dict(max_epochs=10),
    custom_hooks=[dict(type="FreshClassifierHook")],
)
