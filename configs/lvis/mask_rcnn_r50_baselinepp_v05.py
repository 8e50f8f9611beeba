# Baseline++ on LVIS v0.5.
_base_ = "mask_rcnn_r50_baselinepp.py"

model = dict(roi_head=dict(bbox_head=dict(num_classes=1230), mask_head=dict(num_classes=1230)))


def _split(name):
    files = dict(ann_file=f"annotations/lvis_v0.5_{name}.json", data_prefix=dict(img=f"{name}2017/"))
    return dict(dataset=dict(data_root="data/lvis_v0.5/", **files))


train_dataloader = _split("train")
val_dataloader = test_dataloader = _split("val")
