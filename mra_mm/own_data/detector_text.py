"""The text of a detector's config."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .config_text import Preparation, Sets, timm_entries
from .networks import Network, Timm
from .token_plan import CACHE_GB, TokenPlan


@dataclass(frozen=True)
class FPNPlan:
    """A detector whose backbone has maps of several strides.

    Attributes:
        small: Narrow heads and 320 pixels, for a CPU. Otherwise LVIS's recipe.
        widths: The channels of a timm backbone's maps.
        weights, head: A checkpoint to start from, and the entries of the box head that say what its rows mean.
        batch: The images of a step, on all ranks together.
        minutes: An estimate, for a CPU.
    """

    network: Network
    small: bool
    widths: tuple[int, ...] = ()
    weights: Path | None = None
    head: dict[str, Any] = field(default_factory=dict)
    batch: int = 2
    steps: int = 100
    minutes: float | None = None


@dataclass(frozen=True)
class Caps:
    """The detections an image that the model keeps and that the metric counts, where the usual ones are too few."""

    model: int | None
    metric: int | None


@dataclass(frozen=True)
class Given:
    """What the data settle, whichever the detector."""

    classes: int
    masks: bool
    sets: Sets
    preparation: Preparation
    caps: Caps


def detector_text(plan: FPNPlan | TokenPlan, given: Given) -> str:
    if isinstance(plan, TokenPlan):
        base, view, own = "own_data/token_detector", 2, _tokens(plan, given)
    else:
        base, view, own = f"coco_format/mask_rcnn_{'r18_mra_cpu' if plan.small else 'r50_mra'}", 3, _fpn(plan, given)
    edits = [f"_base_.train_dataloader.dataset.pipeline[{view}].flip_prob = flip_prob"]
    edits += [] if given.masks else ["_base_.train_dataloader.dataset.pipeline[1].with_mask = False"]
    if plan.weights:
        own += ["_base_.model.backbone.init_cfg = None", f"load_from = {given.sets.value(plan.weights)}"]
    if given.caps.metric:
        own.append(f"val_evaluator = test_evaluator = dict(max_detections={given.caps.metric})")
    if step := given.preparation.reading_step():
        pipelines = (f"_base_.{part}_dataloader.dataset.pipeline" for part in ("train", "val", "test"))
        own += [f"{steps} = [{steps}[0], {step}*{steps}[1:]]" for steps in pipelines]
    masks = f"mask_head=dict(num_classes={given.classes})" if given.masks else "mask_head=None, mask_roi_extractor=None"
    edit_text, own_text = "\n".join(edits), "\n".join(own)
    return f"""\
_base_ = "mra_mm::{base}.py"

{given.sets.text()}train_dataloader = dict(dataset=dict(train_set, filter_cfg=None))  # images without objects train too
val_dataloader = dict(dataset=val_set)
test_dataloader = dict(dataset=test_set)

{given.preparation.flip_line()}
{edit_text}

model = dict(roi_head=dict(bbox_head=dict(num_classes={given.classes}), {masks}))
{own_text}
"""


def _tokens(plan: TokenPlan, given: Given) -> list[str]:
    network, patch = plan.network, plan.network.patch
    backbone = ", ".join([*timm_entries(network, given.sets), f"cache_gb={0 if plan.workers else CACHE_GB}"])
    strides = [patch // 2 if patch % 2 == 0 else patch / 2, patch, 2 * patch]
    lines = [
        f"model.update(backbone=dict({backbone}))",
        f"model.update(data_preprocessor=dict(mean={network.mean}, std={network.std}))",
    ]
    if (network.width, patch) != (384, 14):  # the base config's
        lines += [
            f"_base_.model.neck.in_channels = 4 * {network.width}",
            f"_base_.model.rpn_head.strides = {strides}",
            f"_base_.model.roi_head.token_stride = {patch}",
            f"_base_.model.roi_head.bbox_head.token_channels = {network.width}",
            f"_base_.model.roi_head.bbox_roi_extractor.featmap_strides = {strides[:2]}",
            f"_base_.model.roi_head.mask_roi_extractor.featmap_strides = {strides[:1]}",
        ]
    lines += ['model.update(cpu_precision="bf16")'] * (plan.cpu_precision == "bf16")
    lines += ['model.update(train_only=["roi_head.bbox_head.fc_cls"])'] * plan.freezes
    lines += _crowded(given.caps, "rpn")
    lines += [
        f'custom_hooks = [dict(type="TokenMeansHook", per_class={plan.per_class})]',
        f"\nsize = {plan.size}  # the images' long side",
        "_base_.train_dataloader.dataset.pipeline[2].update(short_sides=[size], max_long_side=size)",
        *(f"_base_.{part}_dataloader.dataset.pipeline[1].scale = (size, size)" for part in ("val", "test")),
    ]
    if plan.workers:
        lines += [
            'model.update(gpu_precision="bf16")',
            "_base_.train_dataloader.dataset.pipeline[2].update(zoom_in_prob=0.2, zoom_out_prob=0.2, crop_prob=0.2)",
            f"train_dataloader.update(batch_size={plan.batch}, num_workers={plan.workers})",
        ]
    lines += ["optim_wrapper = dict(paramwise_cfg=dict(head_lr=5e-4))"] * bool(plan.weights)
    return [
        *lines,
        f"\nsteps = {plan.steps}",
        "train_cfg = dict(max_iters=steps, val_interval=steps)",
        f"default_hooks = dict(checkpoint=dict(interval={max(1000, -(-plan.steps // 4))}))",
    ]


def _crowded(caps: Caps, in_training: str) -> list[str]:
    """`in_training` is the entry of `train_cfg` that limits the proposals."""
    lines = [
        f"detections = {caps.model}",
        "proposals = dict(nms_pre=max(2000, 3 * detections), max_per_img=max(1000, 2 * detections))",
        f"model.update(train_cfg=dict({in_training}=proposals))",
        "model.update(test_cfg=dict(rpn=proposals, rcnn=dict(max_per_img=detections)))",
    ]
    return lines if caps.model else []


def _fpn(plan: FPNPlan, given: Given) -> list[str]:
    lines = [*_backbone(plan, given.sets), *_crowded(given.caps, "rpn_proposal")]
    lines += [f"_base_.model.roi_head.bbox_head.{key} = {given.sets.value(value)}" for key, value in plan.head.items()]
    lines += ['custom_hooks = [dict(type="ClassRowsHook")]'] * bool(plan.weights)
    lines += [
        f"\nsteps = {plan.steps}  # of {plan.batch} images; another total batch scales the rate and the steps",
        "train_cfg = dict(max_iters=steps, val_interval=steps // 2)",
    ]
    if plan.batch != (usual := 2 if plan.small else 16):
        lines += [f"auto_scale_lr = dict(base_batch_size={plan.batch})"]
        lines += [f"_base_.optim_wrapper.optimizer.lr *= {plan.batch} / {usual}"]
    schedule = f"""\
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=min(500, steps // 5)),
    dict(type="MultiStepLR", by_epoch=False, milestones=[steps * 2 // 3, steps * 8 // 9], gamma=0.1),
]
default_hooks = dict(checkpoint=dict(interval={min(5000, plan.steps // 4)}))"""
    return lines if plan.small else [*lines, schedule]


def _backbone(plan: FPNPlan, sets: Sets) -> list[str]:
    network, usual = plan.network, 18 if plan.small else 50
    if not isinstance(network, Timm):
        widths = [(64 if network.depth < 50 else 256) << stage for stage in range(4)]
        owner = f"hf://timm/resnet{network.depth}.a1_in1k" if plan.small else f"torchvision://resnet{network.depth}"
        first = "" if plan.weights else f', init_cfg=dict(checkpoint="{owner}")'
        own = f"model.update(backbone=dict(depth={network.depth}{first}), neck=dict(in_channels={widths}))"
        return [] if network.depth == usual else [own]
    entries = timm_entries(network, sets) + ([] if network.checkpoint else ['init_cfg=dict(type="Pretrained")'])
    entries += ["maps=True", "norm_eval=True", f"frozen_blocks={network.blocks // (2 if plan.small else 4)}"]
    return [
        f'_base_.model.backbone = dict(type="TimmBackbone", {", ".join(entries)})',
        f"model.update(neck=dict(in_channels={[*plan.widths]}))",
        f"model.update(data_preprocessor=dict(mean={network.mean}, std={network.std}))",
        '_base_.optim_wrapper.optimizer = dict(type="AdamW", lr=15e-5, fused=True)',
        f"_base_.optim_wrapper.paramwise_cfg = dict(layer_decay=0.9, head_lr={5e-4 if plan.small else 2e-4})",
        'optim_wrapper = dict(constructor="LayerwiseRates")',
    ]
