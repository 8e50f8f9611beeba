# Class-balanced reweighting.
_base_ = "resnet32_erm.py"

model = dict(head=dict(loss=dict(class_balanced=True)))
