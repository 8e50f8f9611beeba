# Plain Mask R-CNN: softmax, L1 boxes, and no augmentation but scale and flip.
_base_ = [
    "../_base_/models/mask_rcnn_r50_fpn.py",
    "../_base_/datasets/lvis_v1.py",
    "../_base_/schedules/detection_90k.py",
    "../_base_/detection_runtime.py",
]

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadInstances", with_mask=True),
    dict(type="RandomView", zoom_in_prob=0, zoom_out_prob=0, crop_prob=0),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(sampler=dict(type="SeededInfiniteSampler"), dataset=dict(pipeline=train_pipeline))
