# MRA-DRS with a paired classifier in place of the peer network.
_base_ = "resnet32_drs.py"

model = dict(mix=dict(type="MRMixup"), head=dict(type="RMLHead", rml=dict(weighting="class_balanced")))
