# What all classification configs share.
_base_ = "runtime.py"

default_scope = "mmpretrain"
custom_imports = dict(imports=["mra_mm.classification"])
# The runner adds this hook itself. It is named here for mmpretrain's own train.py.
default_hooks = dict(runtime_info=dict(type="DeferredLogHook"), counts=dict(type="ClassCountsHook"))
keep_total_batch = True  # several ranks share the batch, so that the recipe stays the same
env_cfg = dict(cudnn_benchmark=True)

val_cfg = dict()
test_cfg = dict()
val_evaluator = dict(type="ShotGroupMetric")
test_evaluator = val_evaluator
