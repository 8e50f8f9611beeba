# Plain Mask R-CNN R50-FPN for LVIS v1, on our faster modules. It takes a stock Mask R-CNN's weights.
num_classes = 1203


def _extractor(size):
    roi_layer = dict(type="RoIAlign", output_size=size, sampling_ratio=0)
    return dict(type="FastRoIExtractor", roi_layer=roi_layer, out_channels=256, featmap_strides=[4, 8, 16, 32])


model = dict(
    type="LongTailRCNN",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(
        type="ResNet",
        depth=50,
        frozen_stages=1,
        norm_eval=True,
        init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet50"),
    ),
    neck=dict(
        type="FPN",
        in_channels=[256, 512, 1024, 2048],
        out_channels=256,
        num_outs=5,
        conv_cfg=dict(type="WinogradConv2d"),
    ),
    rpn_head=dict(
        type="SparseRPNHead",
        in_channels=256,
        feat_channels=256,
        anchor_generator=dict(type="AnchorGenerator", scales=[8], ratios=[0.5, 1.0, 2.0], strides=[4, 8, 16, 32, 64]),
        bbox_coder=dict(type="DeltaXYWHBBoxCoder"),
        loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True),
        loss_bbox=dict(type="L1Loss"),
    ),
    roi_head=dict(
        type="LongTailRoIHead",
        bbox_roi_extractor=_extractor(7),
        bbox_head=dict(
            type="LongTailBBoxHead",
            in_channels=256,
            fc_out_channels=1024,
            num_classes=num_classes,
            bbox_coder=dict(type="DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2]),
            loss_cls=dict(type="CrossEntropyLoss"),
            loss_bbox=dict(type="L1Loss"),
        ),
        mask_roi_extractor=_extractor(14),
        mask_head=dict(
            type="LongTailMaskHead",
            in_channels=256,
            conv_out_channels=256,
            num_classes=num_classes,
            conv_cfg=dict(type="WinogradConv2d"),
        ),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type="BatchedMaxIoUAssigner", pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.3),
            sampler=dict(type="DeviceRandomSampler", num=256, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(nms_pre=2000, max_per_img=1000, nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0),
        rcnn=dict(
            assigner=dict(type="BatchedMaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.5, min_pos_iou=0.5),
            sampler=dict(type="DeviceRandomSampler", num=512, pos_fraction=0.25),
            mask_size=28,
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(
        rpn=dict(nms_pre=1000, max_per_img=1000, nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0),
        # A higher threshold drops the low-scoring tail detections before they are scored.
        rcnn=dict(score_thr=1e-4, nms=dict(type="nms", iou_threshold=0.5), max_per_img=300, mask_thr_binary=0.5),
    ),
)
