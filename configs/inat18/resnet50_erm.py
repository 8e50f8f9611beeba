# Plain training of ResNet-50 from scratch on iNaturalist18, on the paper's schedule.
# data/inat18 holds train_val2018/ and the published split lists.
_base_ = "../imagenet_lt/resnet10_erm.py"

model = dict(backbone=dict(type="ResNet", depth=50), head=dict(num_classes=8142, in_channels=2048))

train_dataloader = dict(
    batch_size=64, dataset=dict(data_root="data/inat18", ann_file="iNaturalist18_train.txt", num_classes=8142)
)
val_dataloader = dict(dataset=dict(data_root="data/inat18", ann_file="iNaturalist18_val.txt", num_classes=8142))
test_dataloader = val_dataloader

# The paper names no weight decay for this set.
optim_wrapper = dict(optimizer=dict(lr=0.1, weight_decay=1e-4))
auto_scale_lr = dict(base_batch_size=64)
