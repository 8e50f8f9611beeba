# The LVIS recipe on a data set in COCO format. For your own, set num_classes, the paths and the steps.
_base_ = "../lvis/mask_rcnn_r50_mra.py"

model = dict(roi_head=dict(bbox_head=dict(num_classes=80), mask_head=dict(num_classes=80)))
_base_.train_dataloader.dataset.pipeline[1].keep_boxes = True  # an object without a mask still trains the boxes


def _split(name):
    files = dict(ann_file=f"annotations/instances_{name}2017.json", data_prefix=dict(img=f"{name}2017/"))
    return dict(dataset=dict(data_root="data/coco/", **files))


train_dataloader = _split("train")
val_dataloader = test_dataloader = _split("val")
