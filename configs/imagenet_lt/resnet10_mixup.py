# Plain mixup with class-balanced resampling.
_base_ = "resnet10_cb_rs.py"

model = dict(mix=dict(type="PairMixup", alpha=1.0), keep_clean=False)
