# Class-balanced focal loss.
_base_ = "resnet32_focal.py"

model = dict(head=dict(loss=dict(class_balanced=True)))
