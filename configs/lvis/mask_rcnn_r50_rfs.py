# Plain Mask R-CNN with repeat-factor sampling.
_base_ = "mask_rcnn_r50.py"

train_dataloader = dict(sampler=dict(type="RepeatFactorSampler", threshold="auto"))
