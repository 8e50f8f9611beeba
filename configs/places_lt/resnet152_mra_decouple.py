# MRA-Decouple on Places-LT, from ImageNet weights. The paper does not use this set: the schedule is ours, and untuned.
# data/places365 holds train/, val/ and the published split lists.
_base_ = "../imagenet_lt/resnet10_mra_decouple.py"

model = dict(
    backbone=dict(type="ResNet", depth=152, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet152")),
    head=dict(num_classes=365, in_channels=2048),
)

train_dataloader = dict(
    batch_size=128, dataset=dict(data_root="data/places365", ann_file="Places_LT_train.txt", num_classes=365)
)
val_dataloader = dict(dataset=dict(data_root="data/places365", ann_file="Places_LT_test.txt", num_classes=365))
test_dataloader = val_dataloader

optim_wrapper = dict(optimizer=dict(lr=0.01))
param_scheduler = [dict(type="CosineAnnealingLR", T_max=30)]
train_cfg = dict(max_epochs=30)
auto_scale_lr = dict(base_batch_size=128)
