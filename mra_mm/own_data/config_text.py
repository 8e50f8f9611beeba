"""The text of the configs that `mra-mm init` writes."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mra_mm.formats.images import Reading

from .plans import ClassifierPlan, DetectorPlan

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Sets:
    """The arguments of each part's data set. Without a test part, `test` scores the validation set.

    Paths inside the project are written from the config's folder, so that the project can move. That is the folder of
    the config or the current one, and with `movable` the data wherever it lies.
    """

    train: Arguments
    val: Arguments
    test: Arguments | None
    config: Path
    movable: bool

    def text(self) -> str:
        parts = dict(train_set=self.train, val_set=self.val) | (dict(test_set=self.test) if self.test else {})
        entries = (f"{name} = dict(\n{self._entries(own)})\n" for name, own in parts.items())
        text = "".join(entries) + ("" if self.test else "test_set = val_set\n")
        return ('here = r"""{{ fileDirname }}/"""  # this file\'s folder\n' if "=here + " in text else "") + text

    def _entries(self, arguments: Arguments) -> str:
        return "".join(f"    {key}={self._value(value)},\n" for key, value in arguments.items())

    def _value(self, value: Any) -> str:
        if isinstance(value, dict):
            return f"dict({', '.join(f'{key}={self._value(item)}' for key, item in value.items())})"
        if not isinstance(value, Path):
            return literal(value) if isinstance(value, str) else repr(value)
        folder, path = Path(os.path.abspath(self.config)).parent, Path(os.path.abspath(value))
        if path.is_relative_to(folder):
            return f"here + {literal(os.path.relpath(path, folder))}"
        if self.movable or all(each.is_relative_to(Path.cwd()) for each in (folder, path)):
            return f"here + {literal(os.path.relpath(path, folder.resolve()))}"  # `..` leaves a link's target
        return literal(path)


@dataclass(frozen=True)
class Preparation:
    reading: Reading
    mirror: bool

    def reading_step(self) -> str:
        """The step, with a comma after it, or nothing if the stack's way of reading serves."""
        own = ", ".join(f"{key}={value}" for key, value in asdict(self.reading).items() if value is not None)
        return f'dict(type="ReadPixels", {own}), ' if own else ""

    def flip_line(self) -> str:
        return f"flip_prob = {0.5 * self.mirror}  # 0.5 also trains on mirrored images, where left and right are alike"


@dataclass(frozen=True)
class Caps:
    """The detections an image that the model keeps and that the metric counts, where the usual ones are too few."""

    model: int | None
    metric: int | None


def literal(text: str | Path) -> str:
    """A Python string that mmengine also leaves alone: it expands `{{ ... }}` before Python reads the file."""
    quoted = json.dumps(str(text), ensure_ascii=False).replace("{", r"\x7b")
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in quoted)


def classifier_text(plan: ClassifierPlan, classes: int, sets: Sets, preparation: Preparation) -> str:
    streamed = plan.workers is not None
    model = [f"head=dict(num_classes={classes})"] if plan.depth == 18 else _resnet50(classes)
    if not streamed:
        model.append(
            'data_preprocessor=dict(transforms=[dict(type="BatchCropFlip", padding=size // 16, flip_prob=flip_prob)])'
        )
    if plan.method == "mra":
        model += ['type="RMLClassifier"', 'mix=dict(type="MRMixup")']
    model_text = "".join(f"    {entry},\n" for entry in model)
    loss = '\n_base_.model.head.loss = dict(type="SoftmaxLoss")' if plan.method == "plain" else ""
    # The whole image is kept: a crop from its centre could cut the subject out.
    fit = f'{preparation.reading_step()}dict(type="Resize", scale=size)'
    return f"""\
_base_ = "mra_mm::own_data/classifier{"_streamed" * streamed}.py"

{sets.text()}
size = {plan.size}
{preparation.flip_line()}
{_streamed_loaders(plan, fit) if streamed else _loaders(plan, fit)}

model = dict(
{model_text}){loss}
optim_wrapper = dict(optimizer=dict(lr={plan.lr:g}))
auto_scale_lr = dict(base_batch_size={plan.batch})
train_cfg = dict(max_epochs={plan.epochs}, val_interval={max(1, plan.epochs // 3)})
default_hooks = dict(checkpoint=dict(interval={max(1, plan.epochs // 10)}))
"""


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
    edit_text = "\n".join(edits)
    return f"""\
_base_ = "mra_mm::coco_format/mask_rcnn_{"r18_mra_cpu" if plan.small else "r50_mra"}.py"

{sets.text()}train_dataloader = dict(dataset=dict(train_set, filter_cfg=None))  # images without objects train too
val_dataloader = dict(dataset=val_set)
test_dataloader = dict(dataset=test_set)

{preparation.flip_line()}
{edit_text}

model = dict(roi_head=dict(bbox_head=dict(num_classes={classes}), {mask_head}))
{crowded if caps.model else ""}{metric if caps.metric else ""}
steps = {plan.steps}  # of {2 if plan.small else 16} images; another total batch scales the rate and the steps
train_cfg = dict(max_iters=steps, val_interval=steps // 2)
{"" if plan.small else schedule}"""


def _resnet50(classes: int) -> list[str]:
    return [
        'backbone=dict(depth=50, init_cfg=dict(checkpoint="hf://timm/resnet50.a1_in1k"))',
        f"head=dict(num_classes={classes}, in_channels=2048)",
    ]


def _loaders(plan: ClassifierPlan, fit: str) -> str:
    return f"""\
pipeline = [{fit}, dict(type="PackInputs")]
train_dataloader = dict(batch_size={plan.batch}, dataset=dict(dataset=train_set, pipeline=pipeline))
val_dataloader = dict(dataset=dict(dataset=val_set, pipeline=pipeline))
test_dataloader = dict(dataset=dict(dataset=test_set, pipeline=pipeline))"""


def _streamed_loaders(plan: ClassifierPlan, fit: str) -> str:
    return f"""\
pipeline = [dict(type="LoadImageIfNeeded"), {fit}, dict(type="PackInputs")]
shift = dict(type="RandomCrop", crop_size=size, padding=size // 16)
train_pipeline = [*pipeline[:-1], shift, dict(type="RandomFlip", prob=flip_prob), pipeline[-1]]
workers = {plan.workers}
train_dataloader = dict(batch_size={plan.batch}, num_workers=workers, dataset=dict(train_set, pipeline=train_pipeline))
val_dataloader = dict(num_workers=workers, dataset=dict(val_set, pipeline=pipeline))
test_dataloader = dict(num_workers=workers, dataset=dict(test_set, pipeline=pipeline))"""
