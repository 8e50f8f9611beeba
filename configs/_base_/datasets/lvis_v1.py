# LVIS v1, laid out as for mmdet.
data_root = "data/lvis_v1/"

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadInstances", with_mask=True),
    dict(type="LinearColorJitter"),
    dict(type="RandomView", short_sides=(640, 672, 704, 736, 768, 800), max_long_side=1333),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")),
]

train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="InfiniteSampler"),
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(
        type="LongTailDetDataset",
        data_root=data_root,
        ann_file="annotations/lvis_v1_train.json",
        data_prefix=dict(img=""),  # each image's coco_url names its folder
        filter_cfg=dict(filter_empty_gt=True),
        pipeline=train_pipeline,
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    persistent_workers=True,
    drop_last=False,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="LongTailDetDataset",
        data_root=data_root,
        ann_file="annotations/lvis_v1_val.json",
        data_prefix=dict(img=""),
        test_mode=True,
        pipeline=test_pipeline,
    ),
)
test_dataloader = val_dataloader

# The evaluator scores against its data set's annotation file: boxes, and masks if the model predicts them.
val_evaluator = dict(type="LVISGroupMetric")
test_evaluator = val_evaluator
