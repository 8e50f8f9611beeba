# MRA with deferred resampling: the paper's best on CIFAR-LT.
_base_ = "resnet32_drs.py"

model = dict(type="RMLClassifier", mix=dict(type="MRMixup", alpha=1.0, tau=1.0), rml=dict(weighting="class_balanced"))
