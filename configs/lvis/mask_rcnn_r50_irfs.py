# Plain Mask R-CNN with instance-aware repeat-factor sampling.
_base_ = "mask_rcnn_r50_rfs.py"

train_dataloader = dict(sampler=dict(instance_aware=True))
