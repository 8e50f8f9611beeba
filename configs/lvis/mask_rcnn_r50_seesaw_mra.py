# The Seesaw config with MR-mixup and a mutually taught peer.
_base_ = "mask_rcnn_r50_seesaw.py"

model = dict(roi_head=dict(bbox_head=dict(mixup=dict(type="MRMixup"), rml=dict(type="RMLHead"))))
