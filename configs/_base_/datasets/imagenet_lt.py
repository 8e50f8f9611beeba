# ImageNet-LT: ImageNet's train/ and val/ folders, and the published split lists, under data/imagenet.
train_dataloader = dict(
    batch_size=256,  # in all; several ranks share it
    num_workers=8,
    persistent_workers=True,
    pin_memory=True,
    dataset=dict(
        type="ImageList",
        data_root="data/imagenet",
        ann_file="ImageNet_LT_train.txt",
        num_classes=1000,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="RandomResizedCrop", scale=224),
            dict(type="RandomFlip", prob=0.5),
            dict(type="ColorJitter", brightness=0.4, contrast=0.4, saturation=0.4, backend="cv2"),
            dict(type="PackInputs"),
        ],
    ),
    sampler=dict(type="ShuffleSampler"),
    collate_fn=dict(type="default_collate"),
)
val_dataloader = dict(
    batch_size=256,
    num_workers=8,
    dataset=dict(
        type="ImageList",
        data_root="data/imagenet",
        ann_file="ImageNet_LT_test.txt",
        num_classes=1000,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="ResizeEdge", scale=256),
            dict(type="CenterCrop", crop_size=224),
            dict(type="PackInputs"),
        ],
    ),
    sampler=dict(type="DefaultSampler", shuffle=False),
    collate_fn=dict(type="default_collate"),
)
test_dataloader = val_dataloader

# --cfg-options data_root=DIR
shorthands = dict(data_root=[f"{split}_dataloader.dataset.data_root" for split in ("train", "val", "test")])
