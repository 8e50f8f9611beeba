"""Passes over the training images before the first step: for each class's mean, and for a frozen network's features."""

import copy
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.dataset import Compose, default_collate
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset
from tqdm import tqdm

from mra_mm.classification.datasets.from_files import with_own_loading
from mra_mm.classification.datasets.in_memory import InMemory, whole_batch
from mra_mm.classification.models.classifier import LongTailClassifier
from mra_mm.engine.task import bare_model, task_of_runner
from mra_mm.errors import UserError
from mra_mm.formats.labelled import match_names
from mra_mm.functional.class_means import class_means
from mra_mm.longtail.counts import instance_labels
from mra_mm.runs.checkpoints import Checkpoint, stored_counts

from .heads import CosineHead

ROWS = ("head.fc.weight", "head.fc.bias")


@HOOKS.register_module()
class FrozenFeaturesHook(Hook):
    """Compute each training image's features once, and train the head on those. Mixing then blends features.

    It needs `InMemory` and `model.freeze_backbone=True`. The images are not augmented.
    """

    priority = "ABOVE_NORMAL"

    def before_train(self, runner: Runner) -> None:
        model, dataset = _classifier(runner, self), runner.train_dataloader.dataset
        before_head = [model.backbone, *([model.neck] if model.with_neck else [])]
        if not isinstance(dataset, InMemory) or any(p.requires_grad for part in before_head for p in part.parameters()):
            raise UserError(
                "FrozenFeaturesHook needs the data set InMemory, model.freeze_backbone=True and a neck without weights."
            )
        if getattr(model.mix, "cut_prob", 0):
            raise UserError("Features have no boxes to cut out. Set model.mix.cut_prob=0.")
        dataset.images = _features(runner, model, np.arange(len(dataset))).to(dataset.images.device)
        model.trains_on_features = True


@HOOKS.register_module()
class ClassMeansHook(Hook):
    """Start each class's weights from the mean of its features, so that the head is right before the first step.

    With `load_from`, a class that the checkpoint has under the same name keeps its weights instead. A peer's means
    weigh the images at random, so that it starts with another opinion.

    Args:
        per_class: The most images of a class to look at. None takes all.
    """

    def __init__(self, per_class: int | None = 12) -> None:
        if per_class is not None and per_class < 1:
            raise UserError(f"ClassMeansHook's per_class is at least 1, or None for all images, not {per_class}.")
        self.per_class = per_class
        self._kept: dict[str, list[int]] = {}  # by the prefix of each network's weights, the labels that were loaded

    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        if not getattr(runner, "fine_tunes", False):
            return
        state, own = checkpoint.get("state_dict", checkpoint), bare_model(runner).state_dict()
        counts = stored_counts(checkpoint)
        before = counts.names if counts else checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes") or ()
        names = list(map(str, runner.train_dataloader.dataset.metainfo.get("classes") or ()))
        found = match_names(set(names), list(map(str, before)))
        kept = [label for label, name in enumerate(names) if name in found]
        kept = [label for label in kept if not counts or counts.images[found[names[label]]]]
        for prefix in ("", "peer."):
            for key in (key for row in ROWS if (key := prefix + row) in state and key in own):
                stored, state[key] = state[key], own[key].cpu().clone()
                if stored.shape[1:] == own[key].shape[1:]:
                    state[key][kept] = stored[[found[names[label]] for label in kept]].to(state[key])
                    self._kept[prefix] = kept
        state |= {key: state[key[5:]] for key in own.keys() - state.keys() if key[5:] in state and _is_peers_body(key)}

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        if runner.iter:
            return
        model, (indices, labels) = _classifier(runner, self), instance_labels(runner.train_dataloader.dataset)
        heads = {"": model.head} | ({"peer.": model.peer.head} if getattr(model, "peer", None) else {})
        if not isinstance(getattr(model.head, "fc", None), nn.Linear):
            raise UserError(f"ClassMeansHook sets a head's `fc`, and {type(model.head).__name__} has none.")
        new = {prefix: np.setdiff1d(labels, self._kept.get(prefix, [])) for prefix in heads}
        if not any(map(len, new.values())):
            return
        # A head that already has a centre needs to see only its new classes.
        has_centre = isinstance(model.head, CosineHead) and all(map(self._kept.get, heads))
        random = np.random.default_rng(runner.seed)
        order = random.permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        place = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        wanted = np.isin(labels[order], np.concatenate(list(new.values()))) | (not has_centre)
        chosen = order[wanted & (place < (self.per_class or len(order)))]
        features = _features(runner, model, indices[chosen])
        for prefix, head in heads.items():
            weights = torch.from_numpy(random.exponential(size=len(chosen))).to(features) if prefix else None
            means = class_means(
                features, torch.from_numpy(labels[chosen]).to(features.device), head.num_classes, weights
            )
            _start(head, means, means[np.unique(labels[chosen])].mean(0), new[prefix], self._kept.get(prefix, []))
        runner.logger.info(
            f"{len(new[''])} classes start from their means, and {len(self._kept.get('', []))} from the checkpoint."
        )


def _start(head: Any, means: Tensor, centre: Tensor, new: np.ndarray, kept: list[int]) -> None:
    """A new row is as long as the kept ones. In a linear head, it gives an average image their average logit."""
    weight, bias = head.fc.weight, head.fc.bias
    if isinstance(head, CosineHead):
        if head.centre is not None and not kept:
            head.centre.copy_(centre)
        centre = torch.zeros_like(centre) if head.centre is None else head.centre
    weight[new] = F.normalize(means[new] - centre) * (weight[kept].norm(dim=1).mean() if kept else 1)
    if bias is not None:
        bias[new] = ((weight[kept] @ centre + bias[kept]).mean() if kept else 0) - weight[new] @ centre


def _is_peers_body(key: str) -> bool:
    return key.startswith(("peer.backbone.", "peer.neck."))


def _classifier(runner: Runner, hook: Hook) -> LongTailClassifier:
    if not isinstance(model := bare_model(runner), LongTailClassifier):
        raise UserError(f'{type(hook).__name__} needs model.type="LongTailClassifier" or "RMLClassifier".')
    return model


@torch.no_grad()
def _features(runner: Runner, model: LongTailClassifier, indices: np.ndarray) -> Tensor:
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
