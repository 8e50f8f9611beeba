# LIFT on CIFAR-100-LT. The images are enlarged once, and cropped a batch at a time.
_base_ = ["../_base_/classification.py", "../_base_/datasets/cifar_lt.py", "../_base_/models/vit_b_lift.py"]

model = dict(
    data_preprocessor=dict(transforms=[dict(type="BatchResizedCrop", areas=(0.08, 1))]),
    backbone=dict(adapter_width=4),
    head=dict(num_classes=100),
)
train_dataloader = dict(
    dataset=dict(dataset=dict(num_classes=100), pipeline=[dict(type="Resize", scale=224), dict(type="PackInputs")])
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        dataset=dict(num_classes=100),
        pipeline=[dict(type="Resize", scale=256), dict(type="CenterCrop", crop_size=224), dict(type="PackInputs")],
    )
)
