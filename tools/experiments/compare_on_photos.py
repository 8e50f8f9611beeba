"""Train each method's box classifier on the stored RoIs of one trained detector, and score it on real photographs.

The boxes are the same for all methods, and the classifier alone gives the scores.
"""

from functools import partial
from pathlib import Path

import torch
from compare_heads import build_head, class_scores, train_stage
from comparison import SCORES, compare, make_parser, method_config, stages_of
from mmdet.registry import MODELS
from mmengine.logging import MMLogger
from stored_rois import FEATURES, Image, stored_rois
from torch import Tensor

import mra_mm
from mra_mm.deploy.trained import Trained
from mra_mm.detection import RoIMixup
from mra_mm.detection.methods.losses.base import Pairs
from mra_mm.detection.models.nms import best_detections
from mra_mm.functional import class_frequencies, rectify_lambda, repeat_factors
from mra_mm.longtail.thresholds import REPEAT_THRESHOLDS, resolve_threshold

METHODS = [
    *("plain", "baselinepp", "mra", "mra head.mixup=None", "mra head.rml=None", "mra head.mixup.type=MemoryMixup"),
    *("ahrl", "seesaw", "seesaw_mra", "eqlv2", "federated"),
]
IMAGES, ROIS, FOREGROUND = 2, 64, 16  # of a step; of an image; of those, at most
DETECTIONS = 100


@MODELS.register_module(force=True)
class MemoryMixup(RoIMixup):
    """MR-mixup whose partner is the latest RoI of a class drawn at random, since a batch seldom holds a rare one."""

    memory: Tensor | None = None

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Pairs]:
        if self.memory is None:
            self.memory = features.new_zeros(len(self.counts), features.size(1))
        if not len(labels):
            return super().forward(features, labels)
        self.memory[labels] = features.detach()
        partners = torch.multinomial(self.memory.any(1).float(), len(labels), replacement=True)
        lam = torch.distributions.Beta(self.alpha, self.alpha).sample(labels.shape)
        share = rectify_lambda(lam, self.instances[labels], self.instances[partners], self.tau)
        return self.memory[partners].lerp(features, lam[:, None]), Pairs(labels, partners, share)


class Photos:
    """Stored RoIs, whose features are standardised by the training set's."""

    def __init__(self, trained: Trained, train: list[Image], scored: list[Image], kind: str) -> None:
        self.trained, self.counts, self.train, self.scored, self.kind = trained, trained.counts, train, scored, kind
        self.deviation, self.mean = torch.std_mean(torch.cat([each[kind][::8] for each in train]).float(), 0)

    def features(self, image: Image, rois: Tensor | slice) -> Tensor:
        return (image[self.kind][rois] - self.mean) / self.deviation.clamp(min=1e-4)

    def repeats(self, sampling: str) -> Tensor:
        counts = self.counts
        labels = [each["labels"][each["labels"] < len(counts)] for each in self.train]
        owners = torch.repeat_interleave(torch.tensor([*map(len, labels)]))
        instances = torch.tensor(counts.instances) if sampling == "instance" else None
        frequencies = class_frequencies(torch.tensor(counts.images), counts.num_images, instances)
        threshold = 0 if sampling == "uniform" else resolve_threshold("auto", counts, REPEAT_THRESHOLDS)
        return repeat_factors(frequencies, owners, torch.cat(labels), len(labels), threshold)

    def batch(self, repeats: Tensor) -> tuple[Tensor, Tensor]:
        parts = []
        for image in map(self.train.__getitem__, torch.multinomial(repeats, IMAGES).tolist()):
            order = torch.randperm(len(image["labels"]))
            is_object = image["labels"][order] < len(self.counts)
            rois = torch.cat([order[is_object][:FOREGROUND], order[~is_object]])[:ROIS]
            parts.append((self.features(image, rois), image["labels"][rois]))
        return tuple(map(torch.cat, zip(*parts, strict=True)))

    def results(self, head: torch.nn.Module, test_cfg: dict) -> list[dict]:
        records = []
        for image in self.scored:
            scores = class_scores(head, self.features(image, slice(None)))
            found = best_detections(scores, lambda rois, _, boxes=image["boxes"]: boxes[rois], 0, test_cfg)
            boxes = torch.cat([found.bboxes[:, :2], found.bboxes[:, 2:] - found.bboxes[:, :2]], 1)
            records += [
                dict(image_id=image["id"], category_id=self.counts.ids[label], bbox=box, score=score)
                for label, box, score in zip(found.labels.tolist(), boxes.tolist(), found.scores.tolist(), strict=True)
            ]
        return records


def run(photos: Photos, scored: Path, method: str, sampling: str, steps: int, seed: int) -> dict[str, float]:
    head = None
    for index, cfg in enumerate(stages_of(method_config(method, steps))):
        torch.manual_seed(2 * seed + index)
        head = build_head(cfg, photos.counts, head, len(photos.mean))
        train_stage(cfg, head, partial(photos.batch, photos.repeats(sampling)))
    cfg.model.test_cfg.rcnn.max_per_img = DETECTIONS
    training = photos.trained.cfg.train_dataloader.dataset.ann_file
    found = mra_mm.evaluate(scored, photos.results(head, cfg.model.test_cfg.rcnn), "bbox", train_annotations=training)
    return {key: float("nan") if found[key] is None else found[key] for key in SCORES}


def main(argv: list[str] | None = None) -> None:
    parser = make_parser(__doc__, METHODS, steps=4000)
    parser.add_argument("run", type=Path, help="of a detector on tokens")
    parser.add_argument("scored", type=Path, help="a COCO file, whose images lie with those of the run's test set")
    parser.add_argument("--features", choices=FEATURES, default="tokens")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/compare_on_photos"), help="keeps the RoIs")
    args = parser.parse_args(argv)
    MMLogger.get_instance("comparison", log_level="ERROR")
    torch.set_flush_denormal(True)
    photos = Photos(*stored_rois(args.run, args.scored, args.work_dir), args.features)
    compare(args, partial(run, photos, args.scored))


if __name__ == "__main__":
    main()
