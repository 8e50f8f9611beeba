# Deferred reweighting.
_base_ = "resnet32_erm.py"

custom_hooks = [dict(type="DeferredReweightHook", start_epoch=160)]
