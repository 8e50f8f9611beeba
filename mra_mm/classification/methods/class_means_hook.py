"""Starting a head from its classes' mean features, or from an earlier run's weights of the same names."""

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from torch import Tensor, nn

from mra_mm.engine.task import bare_model
from mra_mm.errors import UserError
from mra_mm.functional.class_means import class_means, whitening
from mra_mm.longtail.counts import instance_labels
from mra_mm.ops.ranges import places_among_equals
from mra_mm.runs.checkpoints import Checkpoint, stored_labels

from .first_pass import classifier_of, training_features
from .heads import CosineHead

ROWS = ("head.fc.weight", "head.fc.bias")


@HOOKS.register_module()
class ClassMeansHook(Hook):
    """Start each class's weights from the mean of its features, so that the head is right before the first step.

    With `load_from`, a class that the checkpoint has under the same name keeps its weights instead. A peer's means
    weigh the images at random, so that it starts with another opinion.

    Args:
        per_class: The most images of a class to look at. None takes all.
        whitening: For a `CosineHead` that is `whitened`: from 0, which only centres the features, to below 1.
    """

    def __init__(self, per_class: int | None = 12, whitening: float = 0.5) -> None:
        if per_class is not None and per_class < 1:
            raise UserError(f"ClassMeansHook's per_class is at least 1, or None for all images, not {per_class}.")
        if not 0 <= whitening < 1:
            raise UserError(f"ClassMeansHook's whitening is from 0 to below 1, not {whitening}.")
        self.per_class, self.whitening = per_class, whitening
        self._kept: dict[str, list[int]] = {}  # by the prefix of each network's weights, the labels that were loaded

    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        if not getattr(runner, "fine_tunes", False):
            return
        state, own = checkpoint.get("state_dict", checkpoint), bare_model(runner).state_dict()
        places = stored_labels(checkpoint, runner.train_dataloader.dataset.metainfo.get("classes") or ())
        kept = list(places)
        for prefix in ("", "peer."):
            for key in (key for row in ROWS if (key := prefix + row) in state and key in own):
                stored, state[key] = state[key], own[key].cpu().clone()
                if stored.shape[1:] == own[key].shape[1:]:
                    state[key][kept] = stored[list(places.values())].to(state[key])
                    self._kept[prefix] = kept
        state |= {key: state[key[5:]] for key in own.keys() - state.keys() if key[5:] in state and _is_peers_body(key)}

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        if runner.iter:
            return
        model, (indices, labels) = classifier_of(runner, self), instance_labels(runner.train_dataloader.dataset)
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
        place = places_among_equals(labels[order])
        wanted = np.isin(labels[order], np.concatenate(list(new.values()))) | (not has_centre)
        chosen = order[wanted & (place < (self.per_class or len(order)))]
        features = training_features(runner, model, indices[chosen])
        own_labels = torch.from_numpy(labels[chosen]).to(features.device)
        for prefix, head in heads.items():
            weights = torch.from_numpy(random.exponential(size=len(chosen))).to(features) if prefix else None
            means, kept = class_means(features, own_labels, head.num_classes, weights), self._kept.get(prefix, [])
            centre = means[own_labels.unique()].mean(0)
            if not isinstance(head, CosineHead):
                _set_rows(head.fc, F.normalize(means - centre), centre, new[prefix], kept)
                continue
            if head.centre is not None and not kept:
                head.centre.copy_(centre)
                residuals = (features - means[own_labels]).double()
                head.whitening.copy_(whitening(residuals.T @ residuals, self.whitening))
            _set_rows(head.fc, head.directions(means), centre, new[prefix], kept)
        runner.logger.info(
            f"{len(new[''])} classes start from their means, and {len(self._kept.get('', []))} from the checkpoint."
        )


def _set_rows(layer: nn.Linear, directions: Tensor, centre: Tensor, new: np.ndarray, kept: list[int]) -> None:
    """A new row is as long as the kept ones. Its bias gives an average image their average logit."""
    weight, bias = layer.weight, layer.bias
    weight[new] = directions[new] * (weight[kept].norm(dim=1).mean() if kept else 1)
    if bias is not None:
        bias[new] = ((weight[kept] @ centre + bias[kept]).mean() if kept else 0) - weight[new] @ centre


def _is_peers_body(key: str) -> bool:
    return key.startswith(("peer.backbone.", "peer.neck."))
