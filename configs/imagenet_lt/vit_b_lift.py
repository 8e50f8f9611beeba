# LIFT on ImageNet-LT. These weights have seen all of ImageNet with its labels, so the score flatters any method.
_base_ = ["../_base_/classification.py", "../_base_/datasets/imagenet_lt.py", "../_base_/models/vit_b_lift.py"]

model = dict(backbone=dict(adapter_width=32), head=dict(num_classes=1000))
train_dataloader = dict(batch_size=128)
_base_.train_dataloader.dataset.pipeline.pop(3)  # LIFT has no colour jitter
