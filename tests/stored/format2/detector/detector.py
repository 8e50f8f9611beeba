auto_scale_lr = dict(base_batch_size=8, enable=False)
custom_imports = dict(
    imports=[
        "mra_mm.detection",
    ]
)
default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=2, max_keep_ckpts=3, type="CheckpointHook"),
    logger=dict(interval=100, log_metric_by_epoch=False, type="LoggerHook"),
    scored_only=dict(type="ScoredOnlyHook"),
)
default_scope = "mmdet"
env_cfg = dict(
    cudnn_benchmark=False, dist_cfg=dict(backend="nccl"), mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0)
)
launcher = "none"
load_from = None
log_level = "ERROR"
log_processor = dict(by_epoch=False, window_size=50)
model = dict(
    backbone=dict(
        base_channels=2,
        depth=18,
        dilations=(
            1,
            1,
        ),
        frozen_stages=-1,
        init_cfg=None,
        norm_eval=False,
        num_stages=2,
        out_indices=(
            0,
            1,
        ),
        stem_channels=2,
        strides=(
            1,
            2,
        ),
        type="ResNet",
    ),
    data_preprocessor=dict(
        bgr_to_rgb=True,
        mean=[
            123.675,
            116.28,
            103.53,
        ],
        pad_size_divisor=32,
        std=[
            58.395,
            57.12,
            57.375,
        ],
        type="DetDataPreprocessor",
    ),
    neck=dict(
        conv_cfg=dict(type="WinogradConv2d"),
        in_channels=[
            2,
            4,
        ],
        num_outs=2,
        out_channels=2,
        type="FPN",
    ),
    roi_head=dict(
        bbox_head=dict(
            bbox_coder=dict(
                target_stds=[
                    0.1,
                    0.1,
                    0.2,
                    0.2,
                ],
                type="DeltaXYWHBBoxCoder",
            ),
            cls_predictor_cfg=dict(tempearture=20, type="NormedLinear"),
            fc_out_channels=8,
            in_channels=2,
            loss_bbox=dict(loss_weight=10.0, type="GIoULoss"),
            loss_cls=dict(threshold="auto", type="EQLLoss"),
            mixup=dict(alpha=1.0, tau=1.0, type="MRMixup"),
            num_classes=2,
            reg_decoded_bbox=True,
            rml=dict(eta=0.9999, ramp=0.25, type="RMLHead"),
            type="LongTailBBoxHead",
        ),
        bbox_roi_extractor=dict(
            featmap_strides=[
                4,
                8,
            ],
            out_channels=2,
            roi_layer=dict(output_size=7, sampling_ratio=1, type="RoIAlign"),
            type="FastRoIExtractor",
        ),
        mask_head=dict(
            conv_cfg=dict(type="WinogradConv2d"),
            conv_out_channels=2,
            in_channels=2,
            num_classes=2,
            num_convs=1,
            type="LongTailMaskHead",
        ),
        mask_roi_extractor=dict(
            featmap_strides=[
                4,
                8,
            ],
            out_channels=2,
            roi_layer=dict(output_size=10, sampling_ratio=1, type="RoIAlign"),
            type="FastRoIExtractor",
        ),
        type="LongTailRoIHead",
    ),
    rpn_head=dict(
        anchor_generator=dict(
            ratios=[
                1.0,
            ],
            scales=[
                5,
            ],
            strides=[
                4,
                8,
            ],
            type="AnchorGenerator",
        ),
        bbox_coder=dict(type="DeltaXYWHBBoxCoder"),
        feat_channels=2,
        in_channels=2,
        loss_bbox=dict(type="L1Loss"),
        loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True),
        type="SparseRPNHead",
    ),
    test_cfg=dict(
        rcnn=dict(mask_thr_binary=0.5, max_per_img=10, nms=dict(iou_threshold=0.5, type="nms"), score_thr=0.0001),
        rpn=dict(max_per_img=30, min_bbox_size=0, nms=dict(iou_threshold=0.7, type="nms"), nms_pre=100),
    ),
    train_cfg=dict(
        rcnn=dict(
            assigner=dict(min_pos_iou=0.5, neg_iou_thr=0.5, pos_iou_thr=0.5, type="BatchedMaxIoUAssigner"),
            mask_size=20,
            pos_weight=-1,
            sampler=dict(num=32, pos_fraction=0.5, type="DeviceRandomSampler"),
        ),
        rpn=dict(
            allowed_border=-1,
            assigner=dict(min_pos_iou=0.3, neg_iou_thr=0.3, pos_iou_thr=0.7, type="BatchedMaxIoUAssigner"),
            pos_weight=-1,
            sampler=dict(add_gt_as_proposals=False, num=32, pos_fraction=0.5, type="DeviceRandomSampler"),
        ),
        rpn_proposal=dict(max_per_img=50, min_bbox_size=0, nms=dict(iou_threshold=0.7, type="nms"), nms_pre=100),
    ),
    type="LongTailRCNN",
)
num_classes = 48
optim_wrapper = dict(
    clip_grad=dict(max_norm=35),
    optimizer=dict(fused=True, lr=0.002, type="AdamW", weight_decay=0.05),
    type="OptimWrapper",
)
param_scheduler = [
    dict(by_epoch=False, end=10, start_factor=0.1, type="LinearLR"),
]
randomness = dict(seed=0)
resume = False
runner_type = "LongTailRunner"
steps = 1500
strides = [
    4,
    8,
]
test_cfg = dict(type="TestLoop")
test_dataloader = dict(
    batch_size=8,
    dataset=dict(
        ann_file="a.json",
        data_root="/project/coco",
        only="/project/detector/splits/ed2ce6f3b1bf391e.json",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                keep_ratio=True,
                scale=(
                    96,
                    96,
                ),
                type="Resize",
            ),
            dict(type="PackDetInputs"),
        ],
        test_mode=True,
        type="LongTailDetDataset",
    ),
    drop_last=False,
    num_workers=0,
    persistent_workers=False,
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
test_evaluator = dict(type="LVISGroupMetric")
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(
        keep_ratio=True,
        scale=(
            96,
            96,
        ),
        type="Resize",
    ),
    dict(type="PackDetInputs"),
]
train_cfg = dict(max_iters=2, type="ResumableIterLoop", val_interval=1500)
train_dataloader = dict(
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    batch_size=2,
    dataset=dict(
        ann_file="a.json",
        data_root="/project/coco",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadInstances", with_mask=True),
            dict(hue=3, type="LinearColorJitter"),
            dict(
                crop_zoom=(
                    1,
                    1.3,
                ),
                min_visible=0.5,
                short_sides=(96,),
                type="RandomView",
                zoom_in=(
                    1,
                    1.2,
                ),
                zoom_out=(
                    1,
                    1.2,
                ),
            ),
            dict(type="PackDetInputs"),
        ],
        type="LongTailDetDataset",
        without="/project/detector/splits/ed2ce6f3b1bf391e.json",
    ),
    num_workers=0,
    persistent_workers=False,
    sampler=dict(threshold="auto", type="RepeatFactorSampler"),
)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadInstances", with_mask=True),
    dict(hue=3, type="LinearColorJitter"),
    dict(
        crop_zoom=(
            1,
            1.3,
        ),
        min_visible=0.5,
        short_sides=(96,),
        type="RandomView",
        zoom_in=(
            1,
            1.2,
        ),
        zoom_out=(
            1,
            1.2,
        ),
    ),
    dict(type="PackDetInputs"),
]
val_cfg = dict(type="ValLoop")
val_dataloader = dict(
    batch_size=8,
    dataset=dict(
        ann_file="a.json",
        data_root="/project/coco",
        only="/project/detector/splits/ed2ce6f3b1bf391e.json",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                keep_ratio=True,
                scale=(
                    96,
                    96,
                ),
                type="Resize",
            ),
            dict(type="PackDetInputs"),
        ],
        test_mode=True,
        type="LongTailDetDataset",
    ),
    drop_last=False,
    num_workers=0,
    persistent_workers=False,
    sampler=dict(shuffle=False, type="DefaultSampler"),
)
val_evaluator = dict(type="LVISGroupMetric")
visualizer = dict(
    name="visualizer",
    type="DetLocalVisualizer",
    vis_backends=[
        dict(type="LocalVisBackend"),
    ],
)
width = 32
work_dir = "detector"
