# Plain training on a long-tailed cut of scikit-learn's digits: seconds on a CPU, with no download.
_base_ = "../cifar_lt/resnet32_erm.py"

model = dict(
    data_preprocessor=dict(transforms=[dict(type="BatchCropFlip", padding=1, flip_prob=0.0)]),
    backbone=dict(depth=8),
)

train_dataloader = dict(
    batch_size=64, dataset=dict(dataset=dict(_delete_=True, type="DigitsLT", split="train"), pipeline=[])
)
val_dataloader = dict(dataset=dict(dataset=dict(_delete_=True, type="DigitsLT", split="test"), pipeline=[]))
test_dataloader = val_dataloader
shorthands = dict(_delete_=True)

param_scheduler = [dict(type="LinearLR", start_factor=0.2, end=5), dict(type="MultiStepLR", milestones=[48, 54])]
train_cfg = dict(max_epochs=60, val_interval=60)
default_hooks = dict(checkpoint=dict(interval=60))
randomness = dict(seed=0)
