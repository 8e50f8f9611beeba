# MRA on LVIS v0.5.
_base_ = "mask_rcnn_r50_baselinepp_v05.py"

model = dict(roi_head=dict(bbox_head=dict(mixup=dict(type="MRMixup"), rml=dict(type="RMLHead"))))
train_dataloader = dict(sampler=dict(type="RepeatFactorSampler"))
