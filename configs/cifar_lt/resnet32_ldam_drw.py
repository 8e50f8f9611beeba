# LDAM with deferred reweighting.
_base_ = "resnet32_drw.py"

model = dict(head=dict(type="CosineHead", scale=30.0, init_cfg=None, loss=dict(type="LDAMLoss", scale=30.0)))
