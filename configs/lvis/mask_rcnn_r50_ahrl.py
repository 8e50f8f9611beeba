# AHRL, reconstructed from its abstract and supplement: baseline++, then fine-tuning on clusters of look-alike classes.
# --cfg-options stage2.load_from=CHECKPOINT skips the first stage.
_base_ = "mask_rcnn_r50_baselinepp.py"

stage2 = dict(
    model=dict(roi_head=dict(bbox_head=dict(ahrl=dict(type="AHRL")))),
    train_cfg=dict(max_iters=45_000, val_interval=15_000),
    param_scheduler=[
        dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500),
        dict(type="MultiStepLR", by_epoch=False, milestones=[30_000, 40_000], gamma=0.1),
    ],
)
