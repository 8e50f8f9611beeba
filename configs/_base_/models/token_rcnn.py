# Mask R-CNN on a frozen DINOv2-S. Boxes and masks are the same for all classes, which the backbone's tokens name.
def _extractor(size, strides):
    roi_layer = dict(type="RoIAlign", output_size=size, sampling_ratio=1)
    return dict(type="FastRoIExtractor", roi_layer=roi_layer, out_channels=64, featmap_strides=strides)


model = dict(
    type="TokenRCNN",
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True
    ),
    backbone=dict(type="ViTTokens", model_name="vit_small_patch14_dinov2.lvd142m", init_cfg=dict(type="Pretrained")),
    neck=dict(type="SimplePyramid", in_channels=4 * 384, out_channels=64),
    rpn_head=dict(type="QualityRPNHead", in_channels=64, strides=[7, 14, 28]),
    roi_head=dict(
        type="TokenRoIHead",
        token_stride=14,
        bbox_roi_extractor=_extractor(7, [7, 14]),
        bbox_head=dict(
            type="QualityBBoxHead", num_classes=80, in_channels=64, token_channels=384, rml=dict(type="ClassMeansPeer")
        ),
        mask_roi_extractor=_extractor(14, [7]),
        mask_head=dict(type="LongTailMaskHead", num_convs=2, in_channels=64, conv_out_channels=64, class_agnostic=True),
    ),
    train_cfg=dict(
        rpn=dict(nms_pre=300, iou_threshold=0.7, max_per_img=100),
        rcnn=dict(proposals=64, jittered=32, masks=12, mask_size=28),
    ),
    test_cfg=dict(
        rpn=dict(nms_pre=1000, iou_threshold=0.7, max_per_img=200),
        rcnn=dict(
            refinements=2,
            score_thr=1e-3,
            nms=dict(type="nms", iou_threshold=0.5),
            max_per_img=100,
            mask_thr_binary=0.5,
        ),
    ),
)
custom_hooks = [dict(type="TokenMeansHook", per_class=32)]

# The rate `lr` is the backbone's, where a part of it is set to learn.
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="PeriodicMuon", lr=5e-5, betas=(0.9, 0.99), weight_decay=0.05, period=4, momentum=0.9),
    constructor="LayerwiseRates",
    paramwise_cfg=dict(layer_decay=0.9, head_lr=1.5e-3),
    clip_grad=dict(max_norm=5),
)
