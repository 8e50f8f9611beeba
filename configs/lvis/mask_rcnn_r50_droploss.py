# DropLoss: EQL that also spares tail classes from much of the background.
_base_ = "mask_rcnn_r50.py"

model = dict(roi_head=dict(bbox_head=dict(loss_cls=dict(type="DropLoss", threshold="auto"))))
