# The Seesaw loss, with repeat-factor sampling and cosine predictors for classes and masks.
_base_ = "mask_rcnn_r50_rfs.py"

model = dict(
    roi_head=dict(
        bbox_head=dict(
            cls_predictor_cfg=dict(type="NormedLinear", tempearture=20),  # mmdet's spelling
            loss_cls=dict(type="LongTailSeesawLoss", p=0.8, q=2.0),
        ),
        mask_head=dict(predictor_cfg=dict(type="NormedConv2d", tempearture=20)),
    )
)
