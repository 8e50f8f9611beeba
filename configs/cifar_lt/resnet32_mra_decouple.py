# MRA with plain sampling, then cRT on the main network.
_base_ = "resnet32_crt.py"

model = dict(type="RMLClassifier", mix=dict(type="MRMixup", alpha=1.0, tau=1.0), rml=dict(weighting="class_balanced"))
stage2 = dict(model=dict(mix=None, rml=None))
