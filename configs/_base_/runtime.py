# What both tasks share. The runner adds the hooks for class counts, seeding and the checkpoint format.
runner_type = "LongTailRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3),
)
env_cfg = dict(
    cudnn_benchmark=False,
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0),
    dist_cfg=dict(backend="nccl"),  # gloo is used on a machine without a GPU
)
randomness = dict(seed=None)
log_level = "INFO"
load_from = None
resume = False
