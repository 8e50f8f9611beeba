"""Train each method's box classifier, with its config's optimiser, on generated RoI features with LVIS's counts."""

import argparse
import copy
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import torch
from comparison import SCORES, compare, make_parser, method_config, stages_of
from mmengine.config import Config
from mmengine.logging import MessageHub, MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, PARAM_SCHEDULERS, init_default_scope
from mmengine.runner import load_state_dict
from roi_features import DIMENSIONS, RoIFeatures, read_counts
from torch import Tensor, nn

from mra_mm.detection.methods.partly_frozen import freeze_all_but
from mra_mm.engine.counts_hook import count_users
from mra_mm.functional import class_frequencies, repeat_factors
from mra_mm.longtail.counts import ClassCounts
from mra_mm.longtail.groups import LVIS_GROUPS
from mra_mm.longtail.thresholds import LVIS_V1, REPEAT_THRESHOLDS, resolve_threshold
from mra_mm.tables import format_table

METHODS = [
    *("plain", "norcal", "eql", "droploss", "bags", "eqlv2", "federated", "seesaw", "baselinepp", "ahrl"),
    *("mra", "mra head.mixup=None", "mra head.rml=None", "seesaw_mra"),
]
OBJECTS = 64  # a step, with three times as many background RoIs
WIDTH = 128

Draw = Callable[[], tuple[Tensor, Tensor]]  # gives a step's features and labels
features_of = lru_cache(1)(RoIFeatures)


class GradientProbe:
    """Sums how hard each loss pushes the main classifier's logits up and down, by the group of the logit's class."""

    def __init__(self, groups: Tensor) -> None:
        self.members = (groups[:, None] == torch.arange(len(LVIS_GROUPS))).float()
        self.logits: list[Tensor] = []
        self.pushes: dict[str, Tensor] = defaultdict(lambda: torch.zeros(2, len(LVIS_GROUPS)))

    def watch(self, head: nn.Module) -> None:
        head.fc_cls.register_forward_hook(lambda _, __, logits: self.logits.append(logits))

    def add(self, losses: dict[str, Tensor]) -> None:
        for name, loss in losses.items():
            for gradient in torch.autograd.grad(loss, self.logits, retain_graph=True, allow_unused=True):
                if gradient is not None:
                    own = gradient[:, : len(self.members)]
                    self.pushes[name] += torch.stack([own.neg().relu().sum(0), own.relu().sum(0)]) @ self.members
        self.logits.clear()

    def table(self) -> str:
        """In units of the base loss's upward push on the same group."""
        unit = self.pushes["loss_cls"][0]
        rows = [[name, *(f"{x:.3f}" for x in (own / unit).T.flatten())] for name, own in self.pushes.items()]
        return format_table(["loss", *(f"{group} {way}" for group in LVIS_GROUPS for way in ("up", "down"))], rows)


def class_repeats(counts: ClassCounts, sampling: str) -> Tensor:
    """Each class's repeat factor, as if no image held two classes."""
    labels = torch.arange(len(counts))
    threshold = 0 if sampling == "uniform" else resolve_threshold("auto", counts, REPEAT_THRESHOLDS)
    instances = torch.tensor(counts.instances) if sampling == "instance" else None
    frequencies = class_frequencies(torch.tensor(counts.images), counts.num_images, instances)
    return repeat_factors(frequencies, labels, labels, len(counts), threshold)


def build_head(cfg: Config, counts: ClassCounts, previous: nn.Module | None, dimensions: int) -> nn.Module:
    narrow = dict(in_channels=dimensions, roi_feat_size=1, fc_out_channels=WIDTH, num_classes=len(counts))
    head = MODELS.build({**cfg.model.roi_head.bbox_head, **narrow})
    head.init_weights()
    if previous is not None:
        load_state_dict(head, previous.state_dict())
    for user in count_users(head):
        user.set_counts(counts)
    if cfg.model.get("train_only"):
        freeze_all_but(nn.ModuleDict(dict(roi_head=nn.ModuleDict(dict(bbox_head=head)))), cfg.model.train_only)
    return head


def train_stage(cfg: Config, head: nn.Module, draw: Draw, probe: GradientProbe | None = None) -> None:
    optimiser = build_optim_wrapper(head, copy.deepcopy(cfg.optim_wrapper))
    schedulers = [PARAM_SCHEDULERS.build(dict(each, optimizer=optimiser)) for each in cfg.param_scheduler]
    hub = MessageHub.get_current_instance()
    hub.update_info("max_iters", cfg.train_cfg.max_iters)
    for step in range(cfg.train_cfg.max_iters):
        hub.update_info("iter", step)
        features, labels = draw()
        foreground = (labels < head.num_classes).nonzero()[:, 0]
        logged = head.classification_losses(features, labels, torch.ones(len(labels)), foreground)[0]
        losses = {name: value for name, value in logged.items() if "loss" in name}
        if probe:
            probe.add(losses)
        optimiser.update_params(sum(losses.values()))
        for scheduler in schedulers:
            scheduler.step()


@torch.no_grad()
def class_scores(head: nn.Module, features: Tensor) -> Tensor:
    logits = head.eval()(features)[0]
    return (head.loss_cls.get_activation(logits) if head.custom_cls_channels else logits.softmax(1))[:, :-1]


def evaluate(cfg: Config, head: nn.Module, data: RoIFeatures) -> dict[str, float]:
    test = cfg.model.test_cfg.rcnn
    ap = data.average_precisions(partial(class_scores, head), test.score_thr, test.max_per_img)
    means = [ap.mean(), *(ap[data.groups == group].mean() for group in range(len(LVIS_GROUPS)))]
    return dict(zip(SCORES, map(float, means), strict=True))


def run(args: argparse.Namespace, method: str, sampling: str, steps: int, seed: int) -> dict[str, float]:
    stages = stages_of(method_config(method, steps))
    init_default_scope("mmdet")
    data = features_of(read_counts(args.categories, args.images), seed)
    head, probe = None, GradientProbe(data.groups) if args.gradients else None
    for index, cfg in enumerate(stages):
        torch.manual_seed(2 * seed + index + 10**6)
        head = build_head(cfg, data.counts, head, DIMENSIONS)
        if probe:
            probe.watch(head)
        train_stage(cfg, head, partial(data.batch, OBJECTS, class_repeats(data.counts, sampling)), probe)
    if probe:
        print(f"{method}, {sampling} sampling, seed {seed}\n{probe.table()}\n", flush=True)
    return evaluate(stages[-1], head, data)


def main(argv: list[str] | None = None) -> None:
    parser = make_parser(__doc__, METHODS, steps=4000)
    parser.add_argument("categories", type=Path, help="JSON list of categories with image_count and instance_count")
    parser.add_argument("--images", type=int, default=LVIS_V1[1], help="annotated training images (default: v1's)")
    parser.add_argument("--gradients", action="store_true", help="print each loss's push on the logits by group")
    args = parser.parse_args(argv)
    MMLogger.get_instance("comparison", log_level="ERROR")
    torch.set_flush_denormal(True)  # the probabilities of absent classes underflow, which slows a CPU tenfold
    compare(args, partial(run, args))


if __name__ == "__main__":
    main()
