# Class-balanced resampling.
_base_ = "resnet10_erm.py"

train_dataloader = dict(sampler=dict(type="ClassBalancedSampler"))
