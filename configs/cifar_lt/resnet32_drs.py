# Deferred resampling.
_base_ = "resnet32_erm.py"

train_dataloader = dict(sampler=dict(type="DeferredSampler", start_epoch=160))
