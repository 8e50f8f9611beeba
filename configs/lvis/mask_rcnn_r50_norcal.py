# NorCal changes only the test-time scores, so this also tests a checkpoint of plain Mask R-CNN.
_base_ = "mask_rcnn_r50.py"

model = dict(roi_head=dict(bbox_head=dict(norcal=dict(type="NorCal", gamma=0.6))))
