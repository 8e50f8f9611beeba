# EQLv2: sigmoids, reweighted by the gradient that each class has had.
_base_ = "mask_rcnn_r50.py"

model = dict(roi_head=dict(bbox_head=dict(loss_cls=dict(type="EQLv2Loss"))))
