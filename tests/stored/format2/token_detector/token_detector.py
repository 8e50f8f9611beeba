custom_hooks = [
    dict(per_class=None, type="TokenMeansHook"),
]
custom_imports = dict(
    imports=[
        "mra_mm.detection",
    ]
)
data_root = "data/lvis_v1/"
default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=1000, max_keep_ckpts=3, type="CheckpointHook"),
    logger=dict(interval=50, log_metric_by_epoch=False, type="LoggerHook"),
    scored_only=dict(type="ScoredOnlyHook"),
)
default_scope = "mmdet"
env_cfg = dict(
    cudnn_benchmark=False, dist_cfg=dict(backend="nccl"), mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0)
)
flip_prob = 0.0
here = "/project/"
launcher = "none"
load_from = None
log_level = "INFO"
log_processor = dict(by_epoch=False, window_size=50)
model = dict(
    backbone=dict(
        cache_gb=20,
        init_cfg=dict(checkpoint="/project/vit", type="Pretrained"),
        model_args=dict(depth=1, embed_dim=16, img_size=56, init_values=1.0, num_heads=2),
        model_name="vit_small_patch14_dinov2",
        type="ViTTokens",
    ),
    data_preprocessor=dict(
        bgr_to_rgb=True,
        mean=[
            127.5,
            102.0,
            76.5,
        ],
        std=[
            51.0,
            51.0,
            51.0,
        ],
        type="DetDataPreprocessor",
    ),
    neck=dict(in_channels=64, out_channels=8, type="SimplePyramid"),
    roi_head=dict(
        bbox_head=dict(
            fc_out_channels=8,
            in_channels=8,
            num_classes=2,
            rml=dict(type="ClassMeansPeer"),
            token_channels=16,
            type="QualityBBoxHead",
        ),
        bbox_roi_extractor=dict(
            featmap_strides=[
                7,
                14,
            ],
            out_channels=8,
            roi_layer=dict(output_size=7, sampling_ratio=1, type="RoIAlign"),
            type="FastRoIExtractor",
        ),
        mask_head=dict(
            class_agnostic=True, conv_out_channels=8, in_channels=8, num_classes=2, num_convs=2, type="LongTailMaskHead"
        ),
        mask_roi_extractor=dict(
            featmap_strides=[
                7,
            ],
            out_channels=8,
            roi_layer=dict(output_size=14, sampling_ratio=1, type="RoIAlign"),
            type="FastRoIExtractor",
        ),
        token_stride=14,
        type="TokenRoIHead",
    ),
    rpn_head=dict(
        in_channels=8,
        strides=[
            7,
            14,
            28,
        ],
        type="QualityRPNHead",
    ),
    test_cfg=dict(
        rcnn=dict(
            mask_thr_binary=0.5, max_per_img=30, nms=dict(iou_threshold=0.5, type="nms"), refinements=2, score_thr=0.001
        ),
        rpn=dict(iou_threshold=0.7, max_per_img=30, nms_pre=1000),
    ),
    train_cfg=dict(
        rcnn=dict(jittered=32, mask_size=28, masks=12, proposals=64),
        rpn=dict(iou_threshold=0.7, max_per_img=100, nms_pre=300),
    ),
    type="TokenRCNN",
)
optim_wrapper = dict(
    clip_grad=dict(max_norm=5),
    constructor="LayerwiseRates",
    optimizer=dict(
        betas=(
            0.9,
            0.99,
        ),
        lr=5e-05,
        momentum=0.9,
        period=4,
        type="PeriodicMuon",
        weight_decay=0.05,
    ),
    paramwise_cfg=dict(head_lr=0.0015, layer_decay=0.9),
    type="OptimWrapper",
)
param_scheduler = []
randomness = dict(seed=0)
resume = False
runner_type = "LongTailRunner"
shorthands = dict(
    data_root=[
        "train_dataloader.dataset.data_root",
        "val_dataloader.dataset.data_root",
        "test_dataloader.dataset.data_root",
    ],
    num_classes=[
        "model.roi_head.bbox_head.num_classes",
        "model.roi_head.mask_head.num_classes",
    ],
)
size = 224
steps = 1028
test_cfg = dict(type="TestLoop")
test_dataloader = dict(
    batch_size=1,
    dataset=dict(
        ann_file="/project/coco/a.json",
        data_prefix=dict(img=""),
        data_root="/project/coco",
        only="/project/token_detector/splits/dbf4b7cd7e79688f.json",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                keep_ratio=True,
                scale=(
                    70,
                    70,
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
            448,
            448,
        ),
        type="Resize",
    ),
    dict(type="PackDetInputs"),
]
test_set = dict(
    ann_file="/project/coco/a.json",
    data_prefix=dict(img=""),
    data_root="/project/coco",
    only="/project/token_detector.held_out.json",
)
train_cfg = dict(max_iters=80, type="ResumableIterLoop", val_interval=1028)
train_dataloader = dict(
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    batch_size=1,
    dataset=dict(
        ann_file="/project/coco/a.json",
        data_prefix=dict(img=""),
        data_root="/project/coco",
        filter_cfg=None,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(keep_boxes=True, type="LoadInstances", with_mask=True),
            dict(
                crop_prob=0,
                flip_prob=0.0,
                max_long_side=70,
                short_sides=[
                    224,
                ],
                type="RandomView",
                zoom_in_prob=0,
                zoom_out_prob=0,
            ),
            dict(type="PackDetInputs"),
        ],
        type="LongTailDetDataset",
        without="/project/token_detector/splits/dbf4b7cd7e79688f.json",
    ),
    num_workers=0,
    persistent_workers=False,
    sampler=dict(threshold=0.02, type="RepeatFactorSampler"),
)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(keep_boxes=True, type="LoadInstances", with_mask=True),
    dict(
        crop_prob=0,
        flip_prob=0,
        max_long_side=448,
        short_sides=(448,),
        type="RandomView",
        zoom_in_prob=0,
        zoom_out_prob=0,
    ),
    dict(type="PackDetInputs"),
]
train_set = dict(
    ann_file="/project/coco/a.json",
    data_prefix=dict(img=""),
    data_root="/project/coco",
    without="/project/token_detector.held_out.json",
)
val_cfg = dict(type="ValLoop")
val_dataloader = dict(
    batch_size=1,
    dataset=dict(
        ann_file="/project/coco/a.json",
        data_prefix=dict(img=""),
        data_root="/project/coco",
        only="/project/token_detector/splits/dbf4b7cd7e79688f.json",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                keep_ratio=True,
                scale=(
                    70,
                    70,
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
val_set = dict(
    ann_file="/project/coco/a.json",
    data_prefix=dict(img=""),
    data_root="/project/coco",
    only="/project/token_detector.held_out.json",
)
visualizer = dict(
    name="visualizer",
    type="DetLocalVisualizer",
    vis_backends=[
        dict(type="LocalVisBackend"),
    ],
)
work_dir = "token_detector"
