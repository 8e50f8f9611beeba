# The federated loss, with repeat-factor sampling.
_base_ = "mask_rcnn_r50_rfs.py"

model = dict(roi_head=dict(bbox_head=dict(loss_cls=dict(type="FederatedLoss", num_sampled=50))))
