"""The text of the configs that `mra-mm init` writes."""

import json
from pathlib import Path

from .plans import ClassifierPlan, DetectorPlan

Sources = dict[str, Path]


def literal(text: str | Path) -> str:
    """A Python string that mmengine also leaves alone: it expands `{{ ... }}` before Python reads the file."""
    quoted = json.dumps(str(text), ensure_ascii=False).replace("{", r"\x7b")
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in quoted)


def classifier_text(plan: ClassifierPlan, classes: int, train: Sources, val: Sources) -> str:
    """`train` and `val` are the arguments of `LabelledImages`."""
    streamed = plan.workers is not None
    model = [f"head=dict(num_classes={classes})"] if plan.depth == 18 else _resnet50(classes)
    if not streamed:
        model.append('data_preprocessor=dict(transforms=[dict(type="BatchCropFlip", padding=size // 16)])')
    if plan.method == "mra":
        model += ['type="RMLClassifier"', 'mix=dict(type="MRMixup")']
    model_text = "".join(f"    {entry},\n" for entry in model)
    loss = '\n_base_.model.head.loss = dict(type="SoftmaxLoss")' if plan.method == "plain" else ""
    return f"""\
_base_ = "mra_mm::own_data/classifier{"_streamed" * streamed}.py"

train_set = {_dictionary(train)}
val_set = {_dictionary(val)}

size = {plan.size}
{_streamed_loaders(plan) if streamed else _loaders(plan)}

model = dict(
{model_text}){loss}
optim_wrapper = dict(optimizer=dict(lr={plan.lr:g}))
train_cfg = dict(max_epochs={plan.epochs}, val_interval={max(1, plan.epochs // 3)})
"""


def detector_text(plan: DetectorPlan, classes: int, masks: bool, train: Sources, val: Sources) -> str:
    """`train` and `val` each give an `ann_file` and a `data_root`."""
    mask_head = f"mask_head=dict(num_classes={classes})" if masks else "mask_head=None, mask_roi_extractor=None"
    boxes_only = "" if masks else "\n_base_.train_dataloader.dataset.pipeline[1].with_mask = False"
    schedule = f"""\
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=min(500, steps // 5)),
    dict(type="MultiStepLR", by_epoch=False, milestones=[steps * 2 // 3, steps * 8 // 9], gamma=0.1),
]
default_hooks = dict(checkpoint=dict(interval={min(5000, plan.steps // 4)}))
"""
    return f"""\
_base_ = "mra_mm::coco_format/mask_rcnn_{"r18_mra_cpu" if plan.small else "r50_mra"}.py"

train_set = {_dictionary(train)}
val_set = {_dictionary(val)}
train_dataloader = dict(dataset=dict(train_set, data_prefix=dict(img="")))
val_dataloader = test_dataloader = dict(dataset=dict(val_set, data_prefix=dict(img="")))

model = dict(roi_head=dict(bbox_head=dict(num_classes={classes}), {mask_head})){boxes_only}

steps = {plan.steps}  # of {2 if plan.small else 16} images; another total batch scales the rate and the steps
train_cfg = dict(max_iters=steps, val_interval=steps // 2)
{"" if plan.small else schedule}"""


def _dictionary(entries: Sources) -> str:
    return "dict(\n" + "".join(f"    {key}={literal(value)},\n" for key, value in entries.items()) + ")"


def _resnet50(classes: int) -> list[str]:
    return [
        'backbone=dict(depth=50, init_cfg=dict(checkpoint="hf://timm/resnet50.a1_in1k"))',
        f"head=dict(num_classes={classes}, in_channels=2048)",
    ]


_FIT = 'dict(type="ResizeEdge", scale=size), dict(type="CenterCrop", crop_size=size), dict(type="PackInputs")'


def _loaders(plan: ClassifierPlan) -> str:
    return f"""\
pipeline = [{_FIT}]
train_dataloader = dict(batch_size={plan.batch}, dataset=dict(dataset=train_set, pipeline=pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(dataset=val_set, pipeline=pipeline))"""


def _streamed_loaders(plan: ClassifierPlan) -> str:
    return f"""\
_base_.train_dataloader.dataset.pipeline[1].scale = size
pipeline = [dict(type="LoadImageIfNeeded"), {_FIT}]
train_dataloader = dict(batch_size={plan.batch}, num_workers={plan.workers}, dataset=train_set)
val_dataloader = test_dataloader = dict(num_workers={plan.workers}, dataset=dict(val_set, pipeline=pipeline))"""
