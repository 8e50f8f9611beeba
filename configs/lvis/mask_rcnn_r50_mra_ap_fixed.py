# Scores a checkpoint with AP-fixed. An image has no cap there, so the detector has to put out far more.
_base_ = "mask_rcnn_r50_mra.py"

model = dict(test_cfg=dict(rcnn=dict(score_thr=0.0, max_per_img=10_000)))
val_evaluator = test_evaluator = dict(type="LVISGroupMetric", max_per_class=10_000)
