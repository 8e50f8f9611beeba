# LIFT (Shi et al. 2024) in its ImageNet-21k form: a frozen ViT-B/16 with adapters, a cosine head from class means and
# logit adjustment, for 10 epochs. Each data set's config gives the classes and the adapters' width.
model = dict(
    type="LongTailClassifier",
    data_preprocessor=dict(type="BatchPreprocessor"),
    backbone=dict(
        type="TimmBackbone",
        model_name="vit_base_patch16_224.augreg_in21k_ft_in1k",
        size=224,
        init_cfg=dict(type="Pretrained"),
    ),
    head=dict(type="CosineHead", scale=25, loss=dict(type="LogitAdjustedLoss", tau=1.0)),
    gpu_precision="bf16",
)
custom_hooks = [dict(type="ClassMeansHook", per_class=None)]

optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=5e-4, fused=True))
param_scheduler = [dict(type="CosineAnnealingLR")]
train_cfg = dict(by_epoch=True, max_epochs=10, val_interval=10)
auto_scale_lr = dict(base_batch_size=128)
