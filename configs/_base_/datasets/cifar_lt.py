# CIFAR-10-LT at imbalance 100, held in memory. The shorthands at the end choose another set.
# mmpretrain's own train.py would switch persistent workers and pinned memory on.
_in_memory = dict(collate_fn=dict(type="whole_batch"), persistent_workers=False, pin_memory=False)
train_dataloader = dict(
    batch_size=128,
    dataset=dict(
        type="InMemory",
        dataset=dict(type="CIFARLT", num_classes=10, split="train"),
        pipeline=[dict(type="Resize", scale=32), dict(type="PackInputs")],
    ),
    sampler=dict(type="ShuffleSampler"),
    **_in_memory,
)
val_dataloader = dict(
    batch_size=500,
    dataset=dict(
        type="InMemory",
        dataset=dict(type="CIFARLT", num_classes=10, split="test"),
        pipeline=[dict(type="Resize", scale=32), dict(type="PackInputs")],
    ),
    sampler=dict(type="DefaultSampler", shuffle=False),
    **_in_memory,
)
test_dataloader = val_dataloader

# --cfg-options num_classes=100 imbalance=10 profile=step data_root=DIR folders=DIR
_sets = ["train_dataloader.dataset.dataset", "val_dataloader.dataset.dataset", "test_dataloader.dataset.dataset"]
shorthands = dict(
    num_classes=["model.head.num_classes", *(f"{path}.num_classes" for path in _sets)],
    imbalance=[f"{_sets[0]}.imbalance"],
    profile=[f"{_sets[0]}.profile"],
    data_root=[f"{path}.data_root" for path in _sets],
    folders=[f"{path}.folders" for path in _sets],
)
del _sets, _in_memory
