# Cascade Mask R-CNN with MRA in each stage. With another Mask R-CNN config as the base, its loss takes MRA's place.
_base_ = "mask_rcnn_r50_mra.py"


def _head(head, stds):
    return dict(head, reg_class_agnostic=True, bbox_coder=dict(head["bbox_coder"], target_stds=stds))


def _assignment(rcnn, iou):
    thresholds = dict(pos_iou_thr=iou, neg_iou_thr=iou, min_pos_iou=iou, match_low_quality=False)
    return dict(rcnn, assigner=dict(rcnn["assigner"], **thresholds))


# The single stage's entries are replaced by lists, which a merge cannot do.
_rcnn, _box_head = _base_.model.train_cfg.pop("rcnn"), _base_.model.roi_head.pop("bbox_head")
_stds = ([0.1, 0.1, 0.2, 0.2], [0.05, 0.05, 0.1, 0.1], [0.033, 0.033, 0.067, 0.067])
model = dict(
    roi_head=dict(
        type="LongTailCascadeRoIHead",
        num_stages=3,
        stage_loss_weights=[1, 0.5, 0.25],
        bbox_head=[_head(_box_head, stds) for stds in _stds],
    ),
    train_cfg=dict(rpn_proposal=dict(max_per_img=2000), rcnn=[_assignment(_rcnn, iou) for iou in (0.5, 0.6, 0.7)]),
)
shorthands = dict(
    num_classes=[
        *(f"model.roi_head.bbox_head.{stage}.num_classes" for stage in range(3)),
        "model.roi_head.mask_head.num_classes",
    ]
)
del _rcnn, _box_head, _stds
