"""The text of a detector's config."""

from dataclasses import dataclass

from .config_text import Preparation, Sets, timm_entries
from .networks import Network, Timm


@dataclass(frozen=True)
class DetectorPlan:
    """Attributes:
    small: Narrow heads, 320 pixels and 2 images a step, for a CPU. Otherwise LVIS's recipe, with 16.
    widths: The channels of a timm backbone's maps.
    minutes: An estimate, for a CPU.
    """

    network: Network
    small: bool
    widths: tuple[int, ...] = ()
    steps: int = 100
    minutes: float | None = None


@dataclass(frozen=True)
class Caps:
    """The detections an image that the model keeps and that the metric counts, where the usual ones are too few."""

    model: int | None
    metric: int | None


def detector_text(
    plan: DetectorPlan, classes: int, masks: bool, sets: Sets, preparation: Preparation, caps: Caps
) -> str:
    mask_head = f"mask_head=dict(num_classes={classes})" if masks else "mask_head=None, mask_roi_extractor=None"
    edits = ["_base_.train_dataloader.dataset.pipeline[3].flip_prob = flip_prob"]
    edits += [] if masks else ["_base_.train_dataloader.dataset.pipeline[1].with_mask = False"]
    if step := preparation.reading_step():
        for part in ("train", "val", "test"):
            steps = f"_base_.{part}_dataloader.dataset.pipeline"
            edits.append(f"{steps} = [{steps}[0], {step}*{steps}[1:]]")
    crowded = f"""\
detections = {caps.model}
proposals = dict(nms_pre=max(2000, 3 * detections), max_per_img=max(1000, 2 * detections))
model.update(train_cfg=dict(rpn_proposal=proposals), test_cfg=dict(rpn=proposals, rcnn=dict(max_per_img=detections)))
"""
    metric = f"val_evaluator = test_evaluator = dict(max_detections={caps.metric})\n"
    schedule = f"""\
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=min(500, steps // 5)),
    dict(type="MultiStepLR", by_epoch=False, milestones=[steps * 2 // 3, steps * 8 // 9], gamma=0.1),
]
default_hooks = dict(checkpoint=dict(interval={min(5000, plan.steps // 4)}))
"""
    edit_text, backbone = "\n".join(edits), "".join(f"{line}\n" for line in _backbone(plan, sets))
    return f"""\
_base_ = "mra_mm::coco_format/mask_rcnn_{"r18_mra_cpu" if plan.small else "r50_mra"}.py"

{sets.text()}train_dataloader = dict(dataset=dict(train_set, filter_cfg=None))  # images without objects train too
val_dataloader = dict(dataset=val_set)
test_dataloader = dict(dataset=test_set)

{preparation.flip_line()}
{edit_text}

model = dict(roi_head=dict(bbox_head=dict(num_classes={classes}), {mask_head}))
{backbone}{crowded if caps.model else ""}{metric if caps.metric else ""}
steps = {plan.steps}  # of {2 if plan.small else 16} images; another total batch scales the rate and the steps
train_cfg = dict(max_iters=steps, val_interval=steps // 2)
{"" if plan.small else schedule}"""


def _backbone(plan: DetectorPlan, sets: Sets) -> list[str]:
    network, usual = plan.network, 18 if plan.small else 50
    if not isinstance(network, Timm):
        widths = [(64 if network.depth == 18 else 256) << stage for stage in range(4)]
        owner = f"hf://timm/resnet{network.depth}.a1_in1k" if plan.small else f"torchvision://resnet{network.depth}"
        own = f'backbone=dict(depth={network.depth}, init_cfg=dict(checkpoint="{owner}"))'
        return [] if network.depth == usual else [f"model.update({own}, neck=dict(in_channels={widths}))"]
    entries = timm_entries(network, sets) + ([] if network.checkpoint else ['init_cfg=dict(type="Pretrained")'])
    entries += ["maps=True", "norm_eval=True", f"frozen_blocks={network.blocks // (2 if plan.small else 4)}"]
    return [
        f'_base_.model.backbone = dict(type="TimmBackbone", {", ".join(entries)})',
        f"model.update(neck=dict(in_channels={[*plan.widths]}))",
        f"model.update(data_preprocessor=dict(mean={network.mean}, std={network.std}))",
        f'_base_.optim_wrapper.optimizer = dict(type="AdamW", lr={5e-5 if network.is_vit else 15e-5}, fused=True)',
        f"_base_.optim_wrapper.paramwise_cfg = dict(layer_decay=0.9, head_lr={5e-4 if plan.small else 2e-4})",
        'optim_wrapper = dict(constructor="LayerwiseRates")',
    ]
