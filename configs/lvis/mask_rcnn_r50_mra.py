# MRA: baseline++ with repeat-factor sampling, MR-mixup on RoI features and a mutually taught peer classifier.
# Set mixup or rml to None to switch that part off.
_base_ = "mask_rcnn_r50_baselinepp.py"

model = dict(
    roi_head=dict(
        bbox_head=dict(
            mixup=dict(type="MRMixup", alpha=1.0, tau=1.0),
            rml=dict(type="RMLHead", eta=0.9, ramp=0.25),
        )
    )
)
train_dataloader = dict(sampler=dict(type="RepeatFactorSampler", threshold="auto"))
