"""A pass over the training images before the first step, and training on a frozen network's features."""

import copy
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose, default_collate
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from torch import Tensor
from torch.utils.data import DataLoader, Subset
from tqdm import tqdm

from mra_mm.classification.datasets.from_files import with_own_loading
from mra_mm.classification.datasets.in_memory import InMemory, whole_batch
from mra_mm.classification.models.classifier import LongTailClassifier
from mra_mm.engine.task import bare_model, task_of_runner
from mra_mm.errors import UserError


@HOOKS.register_module()
class FrozenFeaturesHook(Hook):
    """Compute each training image's features once, and train the head on those. Mixing then blends features.

    It needs `InMemory` and `model.freeze_backbone=True`. The images are not augmented.
    """

    priority = "ABOVE_NORMAL"

    def before_train(self, runner: Runner) -> None:
        model, dataset = classifier_of(runner, self), runner.train_dataloader.dataset
        before_head = [model.backbone, *([model.neck] if model.with_neck else [])]
        if not isinstance(dataset, InMemory) or any(p.requires_grad for part in before_head for p in part.parameters()):
            raise UserError(
                "FrozenFeaturesHook needs the data set InMemory, model.freeze_backbone=True and a neck without weights."
            )
        if getattr(model.mix, "cut_prob", 0):
            raise UserError("Features have no boxes to cut out. Set model.mix.cut_prob=0.")
        dataset.images = training_features(runner, model, np.arange(len(dataset))).to(dataset.images.device)
        model.trains_on_features = True


def classifier_of(runner: Runner, hook: Hook) -> LongTailClassifier:
    if not isinstance(model := bare_model(runner), LongTailClassifier):
        raise UserError(f'{type(hook).__name__} needs model.type="LongTailClassifier" or "RMLClassifier".')
    return model


@torch.no_grad()
def training_features(runner: Runner, model: LongTailClassifier, indices: np.ndarray) -> Tensor:
    """Return what the head gets (N, D) for these training images, without augmentation. The ranks share the work."""
    loader, device = runner.train_dataloader, next(model.parameters()).device
    if model.trains_on_features:
        return loader.dataset.images[indices].to(device)
    in_memory = isinstance(loader.dataset, InMemory)
    dataset, collate = (loader.dataset, whole_batch) if in_memory else (_as_at_test(runner), default_collate)
    mine = slice(runner.rank, None, runner.world_size)
    own = Subset(dataset, indices[mine].tolist())
    batches = DataLoader(own, loader.batch_size, num_workers=loader.num_workers, collate_fn=collate)
    features, found = torch.zeros(len(indices), model.head.in_channels, device=device), []
    model.eval()
    for batch in tqdm(batches, "Computing features", delay=5, leave=False):
        inputs = model.data_preprocessor(batch, training=False)["inputs"]
        with model.training_precision(inputs):
            found.append(model.head.pre_logits(model.extract_feat(inputs)).float())
    model.train()
    if found:
        features[mine] = torch.cat(found)
    all_reduce(features)
    return features


def _as_at_test(runner: Runner) -> Any:
    """The training set with the test's pipeline, or as it is if it is a wrapper or the config has no test."""
    dataset, task = copy.copy(runner.train_dataloader.dataset), task_of_runner(runner)
    if task and runner.cfg.get("test_dataloader") and hasattr(dataset, "pipeline"):
        dataset.pipeline = with_own_loading(Compose([dict(type="LoadImageIfNeeded"), *task.image_steps(runner.cfg)]))
    return dataset
