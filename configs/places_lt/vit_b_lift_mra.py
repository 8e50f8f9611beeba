# LIFT with MR-mixup and RML. The peer shares the frozen ViT, and has adapters and a head of its own.
_base_ = "vit_b_lift.py"

model = dict(type="RMLClassifier", mix=dict(type="MRMixup"), rml=dict(weighting="class_balanced"))
