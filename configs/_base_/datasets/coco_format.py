# Any data set in COCO format. The paths are those of COCO 2017: override them for your own.
_base_ = "lvis_v1.py"

data_root = "data/coco/"

train_dataloader = dict(
    dataset=dict(
        data_root=data_root, ann_file="annotations/instances_train2017.json", data_prefix=dict(img="train2017/")
    )
)
val_dataloader = dict(
    dataset=dict(data_root=data_root, ann_file="annotations/instances_val2017.json", data_prefix=dict(img="val2017/"))
)
test_dataloader = val_dataloader
