# Decoupling: plain training, then one learned scale a class (LWS).
_base_ = "resnet32_erm.py"

stage2 = dict(
    model=dict(freeze_backbone=True, head=dict(type="LWSHead")),
    train_dataloader=dict(sampler=dict(type="ClassBalancedSampler")),
    param_scheduler=[dict(type="CosineAnnealingLR", T_max=5)],
    train_cfg=dict(max_epochs=5),
)
