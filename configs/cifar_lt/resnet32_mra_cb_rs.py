# MRA with class-balanced resampling.
_base_ = "resnet32_cb_rs.py"

model = dict(type="RMLClassifier", mix=dict(type="MRMixup", alpha=1.0, tau=1.0), rml=dict(weighting="class_balanced"))
