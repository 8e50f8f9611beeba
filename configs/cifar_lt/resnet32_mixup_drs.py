# Plain mixup with deferred resampling.
_base_ = "resnet32_mixup.py"

train_dataloader = dict(sampler=dict(type="DeferredSampler", start_epoch=160))
