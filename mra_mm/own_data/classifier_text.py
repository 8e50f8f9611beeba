"""The text of a classifier's config."""

import math

from .classifier_plan import ClassifierPlan
from .config_text import Preparation, Sets, timm_entries
from .networks import ResNet, Timm

RESNET_50 = 'backbone=dict(depth=50, init_cfg=dict(checkpoint="hf://timm/resnet50.a1_in1k"))'


def classifier_text(plan: ClassifierPlan, classes: int, sets: Sets, preparation: Preparation) -> str:
    network, method = plan.network, plan.method
    if isinstance(network, ResNet):
        base, smooth, (model, lines) = "classifier", "", _resnet(plan, network, classes)
    else:
        base, (model, lines) = "foundation", _timm(plan, network, classes, sets)
        smooth = ', backend="pillow", interpolation="bicubic"'
    model += ['type="RMLClassifier"'] * method.has_peer + ['mix=dict(type="MRMixup")'] * method.mixes
    model += ["freeze_backbone=True"] * plan.freezes + ['cpu_precision="bf16"'] * (plan.cpu_precision == "bf16")
    if not method.balanced:
        lines.append('_base_.model.head.loss = dict(type="SoftmaxLoss")')
    if not method.balanced or method.tunes == "adapters":
        lines.append('_base_.train_dataloader.sampler = dict(type="ShuffleSampler")')
    if plan.weights or isinstance(network, Timm):
        frozen = 'dict(type="FrozenFeaturesHook"), ' * (method.tunes == "nothing")
        lines.append(f'custom_hooks = [{frozen}dict(type="ClassMeansHook", per_class={plan.per_class})]')
    if plan.weights:
        lines += ["_base_.model.backbone.init_cfg = None", f"load_from = {sets.value(plan.weights)}"]
    entries, others = "".join(f"    {entry},\n" for entry in model), "\n".join(lines)
    # The whole image is kept: a crop from its centre could cut the subject out.
    return f"""\
_base_ = "mra_mm::own_data/{base}.py"

{sets.text()}
size = {plan.size}
{preparation.flip_line()}
fit = dict(type="Resize", scale=size{smooth})
sampler = dict(images={plan.epoch_steps * plan.batch})  # in an epoch
{_loaders(plan, preparation.reading_step())}

model = dict(
{entries})
{others}
auto_scale_lr = dict(base_batch_size={plan.batch})
train_cfg = dict(max_epochs={plan.epochs}, val_interval={math.ceil(plan.epochs / plan.validations)})
default_hooks = dict(checkpoint=dict(interval={plan.saves_every}))
"""


def _resnet(plan: ClassifierPlan, network: ResNet, classes: int) -> tuple[list[str], list[str]]:
    model = [f"head=dict(num_classes={classes}{', in_channels=2048' * (network.depth == 50)})"]
    if network.depth == 50:
        model.append("backbone=dict(depth=50)" if plan.weights else RESNET_50)
    shift = 'dict(type="BatchCropFlip", padding=size // 16, flip_prob=flip_prob)'
    model.append(f"data_preprocessor=dict(transforms=[{shift}])")
    return model, [f"optim_wrapper = dict(optimizer=dict(lr={1e-3 * math.sqrt(plan.batch / 64):.1g}))"]


def _timm(plan: ClassifierPlan, network: Timm, classes: int, sets: Sets) -> tuple[list[str], list[str]]:
    backbone, head = [*timm_entries(network, sets), "size=size"], f"num_classes={classes}"
    lines = ["_base_.model.data_preprocessor.transforms[0].flip_prob = flip_prob"]
    backbone += [f"patch_drop={plan.patch_drop}"] if plan.patch_drop else []
    if plan.adapter_width:
        backbone.append(f"adapter_width={plan.adapter_width}")
    else:
        backbone.append("frozen_blocks=0")
    if plan.method.tunes == "adapters":
        head += ", loss=dict(tau=1.0)"
        rate = f"{0.01 * math.sqrt(plan.batch / 128):.1g}"
        optimiser = f'dict(type="SGD", lr={rate}, momentum=0.9, weight_decay=5e-4, fused=True)'
        lines.append(f"optim_wrapper = dict(_delete_=True, optimizer={optimiser})")
    else:
        # The smaller the images are beside those that it was pretrained on, the more a network has to change.
        rate = f"{(2e-5 if network.is_vit else 1e-4) * 224 / plan.size * math.sqrt(plan.batch / 16):.2g}"
        lines.append(f"optim_wrapper = dict(optimizer=dict(lr={rate}))")
    if plan.steps >= 20:
        # SGD's first steps can wreck a network through its adapters, so a short run warms those up for longer.
        warm_up = max(plan.steps // 10, min(20, plan.steps // 2) * (plan.method.tunes == "adapters"))
        lines.append(f"_base_.param_scheduler[0].end = {warm_up}  # steps of warm-up")
    model = [
        f"backbone=dict({', '.join(backbone)})",
        f"head=dict({head})",
        f"data_preprocessor=dict(mean={network.mean}, std={network.std})",
    ]
    return model, lines


def _loaders(plan: ClassifierPlan, reading: str) -> str:
    if plan.workers is None:
        return f"""\
pipeline = [{reading}fit, dict(type="PackInputs")]
train_dataloader = dict(batch_size={plan.batch}, sampler=sampler, dataset=dict(dataset=train_set, pipeline=pipeline))
val_dataloader = dict(batch_size={plan.batch}, dataset=dict(dataset=val_set, pipeline=pipeline))
test_dataloader = dict(batch_size={plan.batch}, dataset=dict(dataset=test_set, pipeline=pipeline))"""
    return f"""\
pipeline = [dict(type="LoadImageIfNeeded"), {reading}fit, dict(type="PackInputs")]
files = dict(_delete_=True, type="LabelledImages", pipeline=pipeline)  # they are read as they are needed
loader = dict(batch_size={plan.batch}, num_workers={plan.workers}, collate_fn=dict(type="default_collate"))
train_dataloader = dict(loader, sampler=sampler, dataset=dict(files, **train_set))
val_dataloader = dict(loader, dataset=dict(files, **val_set))
test_dataloader = dict(loader, dataset=dict(files, **test_set))"""
