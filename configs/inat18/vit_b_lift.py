# LIFT on iNaturalist18, for which it takes 20 epochs. data/inat18 holds train_val2018/ and the published split lists.
_base_ = "../imagenet_lt/vit_b_lift.py"

model = dict(backbone=dict(adapter_width=256), head=dict(num_classes=8142))
train_dataloader = dict(dataset=dict(data_root="data/inat18", ann_file="iNaturalist18_train.txt", num_classes=8142))
val_dataloader = dict(dataset=dict(data_root="data/inat18", ann_file="iNaturalist18_val.txt", num_classes=8142))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=20)
