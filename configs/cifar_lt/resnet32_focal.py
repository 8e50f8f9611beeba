# Focal loss.
_base_ = "resnet32_erm.py"

model = dict(head=dict(loss=dict(type="SoftmaxFocalLoss", gamma=1.0)))
