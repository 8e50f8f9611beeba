# The same recipe for a set that does not fit in memory: workers read and augment the images at every step.
_base_ = "classifier.py"

model = dict(data_preprocessor=dict(transforms=[]))

train_pipeline = [
    dict(type="LoadImageIfNeeded"),
    dict(type="RandomResizedCrop", scale=224, crop_ratio_range=(0.35, 1.0)),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackInputs"),
]
pipeline = [dict(type="LoadImageIfNeeded"), *_base_.pipeline]
train_dataloader = dict(
    num_workers=4,
    persistent_workers=True,
    pin_memory=True,
    dataset=dict(_delete_=True, type="LabelledImages", source="data/train", pipeline=train_pipeline),
    collate_fn=dict(type="default_collate"),
)
val_dataloader = test_dataloader = dict(
    num_workers=4,
    dataset=dict(_delete_=True, type="LabelledImages", source="data/val", pipeline=pipeline),
    collate_fn=dict(type="default_collate"),
)
