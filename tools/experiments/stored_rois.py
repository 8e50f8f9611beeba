"""The RoIs of a trained detector on tokens, with their features: computed once, and then read from a file."""

from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, init_default_scope
from torch import Tensor
from torchvision.ops import box_iou
from tqdm import trange

from mra_mm.deploy.trained import Trained, open_trained
from mra_mm.engine.own_call import own_call

KEPT = 100  # of an image's refined proposals, the surest
FEATURES = ("pyramid", "tokens")
Image = dict[str, Any]


def stored_rois(run: Path, scored: Path, folder: Path) -> tuple[Trained, list[Image], list[Image]]:
    """Return the run, the images that it trained on, and those of the COCO file `scored`, whose images lie with its
    test set's. Each has `boxes`, `labels` if it trains, `id` and the `FEATURES`."""
    with own_call():
        trained = open_trained(run)
    init_default_scope("mmdet")
    sets = {"train": trained.cfg.train_dataloader.dataset}
    sets[scored.stem] = dict(trained.cfg.test_dataloader.dataset, ann_file=str(scored.absolute()))
    files = [folder / f"{run.absolute().name}_{name}.pt" for name in sets]
    folder.mkdir(parents=True, exist_ok=True)
    for file, dataset in zip(files, sets.values(), strict=True):
        if not file.exists():
            model, images = trained.build(), DATASETS.build(dataset)
            model.backbone.train()  # which only lets it use its cache
            torch.save([_image(model, images[index]) for index in trange(len(images), desc=file.stem)], file)
    return trained, *(torch.load(file) for file in files)


@torch.no_grad()
def _image(model: Any, item: dict[str, Any]) -> Image:
    inputs, (sample,) = model.data_preprocessor(pseudo_collate([item])).values()
    x, head, found = model.extract_feat(inputs), model.roi_head, dict(id=sample.img_id)
    rois, sure = head.refined(x, [sample.metainfo], model.rpn_head.predict(x, [sample]))
    rois = rois[sure.argsort(descending=True)[:KEPT]]
    if "labels" in (truth := sample.gt_instances):
        rois = torch.cat([rois, torch.nn.functional.pad(truth.bboxes, (1, 0))])
        found["labels"] = _labels(rois[:, 1:], truth, head.bbox_head.num_classes)
    features = head.box_features(x, rois).flatten(1).half(), head.token_features(x[-1], rois).half()
    boxes = rois[:, 1:] / rois.new_tensor(sample.scale_factor).repeat(2)
    return found | dict(zip(FEATURES, features, strict=True), boxes=boxes)


def _labels(boxes: Tensor, truth: Any, background: int) -> Tensor:
    if not len(truth):
        return torch.full((len(boxes),), background)
    overlaps, objects = box_iou(boxes, truth.bboxes).max(1)
    return truth.labels[objects].where(overlaps >= 0.5, background)
