"""A pass over training images before the first step, from which a detector on tokens starts."""

from typing import Any, NamedTuple

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmdet.structures.bbox import bbox2roi
from mmengine.dataset import pseudo_collate
from mmengine.dist import all_reduce
from mmengine.runner import Runner
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from mra_mm.detection.methods.class_rows_hook import ClassRowsHook
from mra_mm.engine.task import bare_model
from mra_mm.errors import UserError
from mra_mm.functional.class_means import whitening
from mra_mm.longtail.counts import instance_labels
from mra_mm.longtail.seeding import Draw, derive_seed
from mra_mm.longtail.subsets import images_for_means

from .classifier import ROW_LENGTH
from .detector import TokenRCNN
from .pyramid import side_by_side


class Sums(NamedTuple):
    """Over objects: each class's number (C,) and features (C, D), and all features' outer products (D, D).

    Over images: 1, and each channel's mean and mean square (3, all D).
    """

    objects: Tensor
    features: Tensor
    products: Tensor
    channels: Tensor


@HOOKS.register_module()
class TokenMeansHook(ClassRowsHook):
    """Start each class's row from its objects' mean features, so that it works before the first step.

    It also measures the tokens' channels for the pyramid. With `load_from`, only new classes are looked at.

    Args:
        per_class: The most images to look at for a class. None takes all.
        whitening: From 0, which only centres the features, to below 1.
    """

    def __init__(self, per_class: int | None = 32, whitening: float = 0.5) -> None:
        super().__init__()
        if (per_class is not None and per_class < 1) or not 0 <= whitening < 1:
            raise UserError("TokenMeansHook's per_class is None or at least 1, and its whitening from 0 to below 1.")
        self.per_class, self.whitening = per_class, whitening

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        if runner.iter:
            return
        if not isinstance(model := bare_model(runner), TokenRCNN):
            raise UserError('TokenMeansHook needs model.type="TokenRCNN". For other detectors, use ClassRowsHook.')
        head, (images, labels) = model.roi_head.bbox_head, instance_labels(runner.train_dataloader.dataset)
        classifier, is_new = head.fc_cls, ~np.isin(labels, self.kept)
        classifier.known.fill_(False)[np.unique(labels)] = True
        if is_new.any():
            sums = _look(runner, model, images_for_means(images[is_new], labels[is_new], self.per_class))
            means, seen = sums.features / sums.objects.clamp(min=1)[:, None], sums.objects > 0
            if not self.kept and seen.any():
                classifier.centre.copy_(means[seen].mean(0))
                classifier.whitening.copy_(whitening(sums.products - sums.features.T @ means, self.whitening))
            if (model.neck.deviation == 1).all():  # a loaded pyramid has learnt with its own
                _, mean, square = sums.channels / sums.channels[0]
                model.neck.mean.copy_(mean)
                model.neck.deviation.copy_((square - mean**2).clamp(min=1e-6).sqrt())
            seen[self.kept] = False
            classifier.weight[seen] = ROW_LENGTH * classifier.directions(means[seen].float())
            runner.logger.info(f"{int(seen.sum())} classes start from the means of their objects.")
        if head.rml:  # a peer that the checkpoint lacks starts as the classifier
            lacking = ~head.rml.means.any(1)
            head.rml.means[lacking] = classifier.weight[lacking]


def _look(runner: Runner, model: Any, images: np.ndarray) -> Sums:
    """The ranks share the images. Each is seen as training sees it, which also fills a cache of tokens."""
    loader, (classes, width) = runner.train_dataloader, model.roi_head.bbox_head.fc_cls.weight.shape
    shapes = (classes,), (classes, width), (width, width), (3, len(model.neck.mean))
    sums = Sums(*(model.neck.mean.new_zeros(shape, dtype=torch.float64) for shape in shapes))
    draws = [Draw(image, derive_seed(runner.seed, image)) for image in images[runner.rank :: runner.world_size]]
    batches = DataLoader(loader.dataset, sampler=draws, num_workers=loader.num_workers, collate_fn=pseudo_collate)
    model.train()
    for batch in tqdm(batches, "Computing features", delay=5, leave=False, disable=runner.rank > 0):
        inputs, (sample,) = model.data_preprocessor(batch, training=True).values()
        with model.training_precision(inputs):
            tokens = model.backbone(inputs)
        model.neck.check(tokens)
        truth, rows = sample.gt_instances, side_by_side(tokens).flatten(0, 2).float()
        features = model.roi_head.token_features(tokens[-1], bbox2roi([truth.bboxes])).double()
        sums.objects.add_(truth.labels.bincount(minlength=classes))
        sums.features.index_put_((truth.labels,), features, accumulate=True)
        sums.products.addmm_(features.T, features)
        sums.channels.add_(torch.stack([torch.ones_like(rows[0]), rows.mean(0), rows.square().mean(0)]))
    for each in sums:
        all_reduce(each)
    return sums
