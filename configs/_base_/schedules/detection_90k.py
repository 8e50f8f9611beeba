# 90,000 steps at a total batch of 16. With another batch, the rate and all step counts scale.
train_cfg = dict(type="ResumableIterLoop", max_iters=90_000, val_interval=30_000)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.02, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500),
    dict(type="MultiStepLR", by_epoch=False, milestones=[60_000, 80_000], gamma=0.1),
]
auto_scale_lr = dict(enable=True, base_batch_size=16)
