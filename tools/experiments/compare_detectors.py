"""Train whole detectors of the demo's size on generated long-tailed scenes, and compare their mask AP."""

import argparse
import copy
from functools import partial
from pathlib import Path

import torch
from comparison import SAMPLERS, SCORES, compare, make_parser, method_config, stages_of
from mmengine.config import Config

from mra_mm.engine import load_config, train
from mra_mm.engine.schedule import stretch_schedulers

METHODS = ["plain", "baselinepp", "ahrl", "mra"]
SCENES = dict(train_images=400, val_images=240, imbalance=1000)
SIZES = ("in_channels", "fc_out_channels", "num_classes")


def stage_entries(stage: Config, first: Config, demo: Config) -> dict:
    """Return what sets a stage of an LVIS method apart, at the demo's size and with the demo's kind of schedule."""
    head = {**stage.model.roi_head.bbox_head, **{key: demo.model.roi_head.bbox_head[key] for key in SIZES}}
    steps, schedulers = stage.train_cfg.max_iters, copy.deepcopy(demo.param_scheduler)
    stretch_schedulers(schedulers, 0.5)  # the warm-up
    rate = demo.optim_wrapper.optimizer.lr * stage.optim_wrapper.optimizer.lr / first.optim_wrapper.optimizer.lr
    model = {key: stage.model[key] for key in ("type", "train_only") if key in stage.model}
    masks = {key: value for key, value in stage.model.roi_head.mask_head.items() if key == "predictor_cfg"}
    return dict(
        model=dict(model, roi_head=dict(bbox_head=dict(head, _delete_=True), mask_head=masks)),
        optim_wrapper=dict(optimizer=dict(lr=rate)),
        param_scheduler=schedulers,
        train_cfg=dict(max_iters=steps, val_interval=steps),
    )


def detector_config(args: argparse.Namespace, method: str, sampling: str, steps: int, seed: int) -> Config:
    stages = stages_of(method_config(method, steps))
    cfg = load_config("mra_mm::demo/mask_rcnn_mra.py", {"randomness.seed": seed, "log_level": "ERROR"})
    first, *second = (stage_entries(stage, stages[0], cfg) for stage in stages)
    cfg.merge_from_dict(first)
    cfg.stage2 = second[0] if second else None
    cfg.train_dataloader.sampler = SAMPLERS[sampling]
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.update(SCENES, data_root=str(args.work_dir), seed=args.scenes)
    if not any(step["type"] == "LinearColorJitter" for step in stages[0].train_dataloader.dataset.pipeline):
        load, instances, _, view, pack = cfg.train_dataloader.dataset.pipeline
        plain_view = dict(view, zoom_in_prob=0, zoom_out_prob=0, crop_prob=0)
        cfg.train_dataloader.dataset.pipeline = [load, instances, plain_view, pack]
    cfg.work_dir = str(args.work_dir / "_".join([*method.split(), sampling, *map(str, (steps, args.scenes, seed))]))
    return cfg


def run(args: argparse.Namespace, *setting: str | int) -> dict[str, float]:
    metrics = train(detector_config(args, *setting)).metrics
    return {key: metrics[f"lvis/segm_{key}"] for key in SCORES}


def main(argv: list[str] | None = None) -> None:
    parser = make_parser(__doc__, METHODS, steps=600)  # 12 epochs, as on LVIS
    parser.add_argument("--scenes", type=int, default=0, help="the seed of the data, which all runs share")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/compare_detectors"))
    args = parser.parse_args(argv)
    torch.set_flush_denormal(True)
    compare(args, partial(run, args))


if __name__ == "__main__":
    main()
