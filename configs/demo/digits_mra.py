# MRA with deferred resampling on the digits.
_base_ = "digits_erm.py"

model = dict(type="RMLClassifier", mix=dict(type="MRMixup", alpha=1.0, tau=1.0), rml=dict(weighting="class_balanced"))
train_dataloader = dict(sampler=dict(type="DeferredSampler", start_epoch=48))
