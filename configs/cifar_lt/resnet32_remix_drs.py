# Remix with deferred resampling.
_base_ = "resnet32_mixup_drs.py"

model = dict(mix=dict(type="Remix", kappa=3.0, tau=0.5))
