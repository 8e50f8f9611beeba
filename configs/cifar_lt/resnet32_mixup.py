# Plain mixup: the mixed batch replaces the clean one.
_base_ = "resnet32_erm.py"

model = dict(mix=dict(type="PairMixup", alpha=1.0), keep_clean=False)
