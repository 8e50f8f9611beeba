# AHRL's baseline++: zoom, instance crop and colour jitter; GIoU; EQL; a cosine classifier.
_base_ = [
    "../_base_/models/mask_rcnn_r50_fpn.py",
    "../_base_/datasets/lvis_v1.py",
    "../_base_/schedules/detection_90k.py",
    "../_base_/detection_runtime.py",
]

model = dict(
    roi_head=dict(
        bbox_head=dict(
            cls_predictor_cfg=dict(type="NormedLinear", tempearture=20),  # mmdet's spelling
            loss_cls=dict(type="EQLLoss", threshold="auto"),
            reg_decoded_bbox=True,
            loss_bbox=dict(type="GIoULoss", loss_weight=10.0),
        )
    )
)
train_dataloader = dict(sampler=dict(type="SeededInfiniteSampler"))
