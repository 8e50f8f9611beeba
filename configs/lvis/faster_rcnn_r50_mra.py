# MRA on boxes alone. These lines turn any of the Mask R-CNN configs into a Faster R-CNN.
_base_ = "mask_rcnn_r50_mra.py"

model = dict(roi_head=dict(mask_roi_extractor=None, mask_head=None))
train_pipeline = [dict(step, with_mask=False) if "with_mask" in step else step for step in _base_.train_pipeline]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
