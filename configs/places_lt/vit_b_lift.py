# LIFT on Places-LT. data/places365 holds train/, val/ and the published split lists.
_base_ = "../imagenet_lt/vit_b_lift.py"

model = dict(backbone=dict(adapter_width=8), head=dict(num_classes=365))
train_dataloader = dict(dataset=dict(data_root="data/places365", ann_file="Places_LT_train.txt", num_classes=365))
val_dataloader = dict(dataset=dict(data_root="data/places365", ann_file="Places_LT_test.txt", num_classes=365))
test_dataloader = val_dataloader
