# BAGS: plain training, then a fresh classifier with group softmax on the frozen detector.
# --cfg-options stage2.load_from=CHECKPOINT skips the first stage.
_base_ = "mask_rcnn_r50.py"

stage2 = dict(
    model=dict(
        type="PartlyFrozenRCNN",
        train_only=["roi_head.bbox_head*.fc_cls"],
        roi_head=dict(bbox_head=dict(loss_cls=dict(type="BAGSLoss", thresholds=(10, 100, 1000), others_ratio=8))),
    ),
    train_cfg=dict(max_iters=90_000),
    param_scheduler=_base_.param_scheduler,
)
