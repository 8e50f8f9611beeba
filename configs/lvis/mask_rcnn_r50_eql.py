# Plain Mask R-CNN with the equalization loss alone.
_base_ = "mask_rcnn_r50.py"

model = dict(roi_head=dict(bbox_head=dict(loss_cls=dict(type="EQLLoss", threshold="auto"))))
