# LVIS v0.5, laid out as for mmdet.
_base_ = "lvis_v1.py"

data_root = "data/lvis_v0.5/"

train_dataloader = dict(
    dataset=dict(data_root=data_root, ann_file="annotations/lvis_v0.5_train.json", data_prefix=dict(img="train2017/"))
)
val_dataloader = dict(
    dataset=dict(data_root=data_root, ann_file="annotations/lvis_v0.5_val.json", data_prefix=dict(img="val2017/"))
)
test_dataloader = val_dataloader
