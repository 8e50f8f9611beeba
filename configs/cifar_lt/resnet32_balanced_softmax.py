# Balanced Softmax.
_base_ = "resnet32_erm.py"

model = dict(head=dict(loss=dict(type="BalancedSoftmaxLoss")))
