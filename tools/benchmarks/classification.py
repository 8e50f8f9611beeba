#!/usr/bin/env python3
"""Time classification training beside stock mmpretrain and a plain PyTorch loop, on generated images.

`host` times a step whose backbone does nothing, with no loader workers: all that the host does outside the model.
`epoch` times ResNet-32. mmpretrain has no such network, so the other sides get ours, built from stock layers.
`kernels` sets our GPU kernels beside the alternatives.
"""

import argparse
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import torch
from harness import Cost, in_new_process, report, side_by_side
from PIL import Image
from torch import Tensor, nn
from torchvision import transforms

from mra_mm.classification import CifarResNet
from mra_mm.engine import load_config
from mra_mm.engine.stages import build_runner

# isort: split
from mmengine.runner import Runner
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS, MODELS

BATCH = 128
WORK_DIR = tempfile.TemporaryDirectory()
Row = tuple[str, Cost, Cost]


@DATASETS.register_module(force=True)
class GeneratedImages(BaseDataset):
    """Noise with long-tailed labels, held as mmpretrain holds CIFAR."""

    def __init__(self, images: int, num_classes: int, side: int, **kwargs: Any) -> None:
        self.shape = (images, side, side, 3)
        super().__init__("", classes=[str(label) for label in range(num_classes)], **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        random = np.random.default_rng(0)
        labels = (len(self.CLASSES) * random.random(self.shape[0]) ** 3).astype(int).tolist()
        images = random.integers(256, size=self.shape, dtype=np.uint8)
        return [dict(img=image, gt_label=label) for image, label in zip(images, labels, strict=True)]


@MODELS.register_module(force=True)
class OnePixel(nn.Module):
    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (images[:, :, :1, :1],)


def make_runner(
    side: str, data: dict[str, int], workers: int = 0, idle: bool = False, method: str = "erm", **options: Any
) -> Runner:
    """A runner that is ready for `run_epoch`. The stock side is mmpretrain's CIFAR recipe on mmengine's own runner."""
    cfg = load_config(
        f"mra_mm::cifar_lt/resnet32_{method}.py", {"model.head.num_classes": data["num_classes"], **options}
    )
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None, log_level="ERROR", randomness=dict(seed=0))
    cfg.update(work_dir=WORK_DIR.name, experiment_name=uuid.uuid4().hex)
    cfg.default_hooks.checkpoint = None
    cfg.optim_wrapper.optimizer.lr = 0.01
    dataset = dict(type="GeneratedImages", **data)
    cfg.train_dataloader.dataset = dict(type="InMemory", dataset=dataset)
    if side == "stock":
        make_stock(cfg, dataset, workers)
    if idle:
        cfg.model.backbone, cfg.model.head.in_channels = dict(type="OnePixel"), 3
    runner = build_runner(cfg)
    runner.train_loop.stop_training = True
    runner.train()
    return runner


def make_stock(cfg: Any, dataset: dict[str, Any], workers: int) -> None:
    crop = dict(type="RandomCrop", crop_size=dataset["side"], padding=4)
    cfg.train_dataloader = dict(
        batch_size=BATCH,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=workers > 0,
        dataset=dict(dataset, pipeline=[crop, dict(type="RandomFlip", prob=0.5), dict(type="PackInputs")]),
        sampler=dict(type="DefaultSampler"),
        collate_fn=dict(type="default_collate"),
    )
    model = cfg.model
    model.type, model.backbone.fused, model.head.loss = "ImageClassifier", False, dict(type="CrossEntropyLoss")
    del model.gpu_precision, model.data_preprocessor.type, model.data_preprocessor.transforms
    del cfg.default_hooks.runtime_info, cfg.default_hooks.counts, cfg.optim_wrapper.optimizer.fused
    cfg.env_cfg.cudnn_benchmark = True
    cfg.runner_type, cfg.train_cfg.type = "Runner", "EpochBasedTrainLoop"


class TorchvisionImages(torch.utils.data.Dataset):
    def __init__(self, data: dict[str, int]) -> None:
        self.records = GeneratedImages(**data, lazy_init=True).load_data_list()
        steps = [transforms.RandomCrop(data["side"], 4), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
        self.transform = transforms.Compose([*steps, transforms.Normalize([0.49] * 3, [0.2] * 3)])

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.records[index]["img"])), self.records[index]["gt_label"]


def plain_epoch(data: dict[str, int], workers: int, device: str) -> Callable[[], None]:
    """The usual hand-written loop. It reads no loss, so it never waits for the device."""
    loader = torch.utils.data.DataLoader(
        TorchvisionImages(data),
        BATCH,
        True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=workers > 0,
    )
    backbone, head = CifarResNet(fused=False).to(device), nn.Linear(64, data["num_classes"]).to(device)
    optimizer = torch.optim.SGD([*backbone.parameters(), *head.parameters()], 0.01, 0.9, weight_decay=2e-4)

    def epoch() -> None:
        for images, labels in loader:
            logits = head(backbone(images.to(device, non_blocking=True))[0].mean((2, 3)))
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, labels.to(device, non_blocking=True)).backward()
            optimizer.step()

    return epoch


def beside(others: list[Callable[[], None]], ours: Runner, args: argparse.Namespace) -> list[Cost]:
    with ours.train_loop.graphed():
        if args.device == "cuda":  # the last, smaller batch is recorded the third time that it comes
            for _ in range(2):
                ours.train_loop.run_epoch()
        return side_by_side([*others, ours.train_loop.run_epoch], args.repeats, device=args.device)


def host_rows(args: argparse.Namespace) -> list[Row]:
    rows = []
    for classes, side in [(10, 32), (20, 32), (12000, 32), (10, 8), (10, 96)] if args.untuned else [(10, 32)]:
        data = dict(images=(steps := 40) * BATCH, num_classes=classes, side=side)
        stock, ours = (make_runner(name, data, idle=True) for name in ("stock", "ours"))
        costs = [Cost(cost.seconds / steps) for cost in beside([stock.train_loop.run_epoch], ours, args)]
        rows.append((f"a step outside the model, {classes} classes, {side} px", *costs))
    return rows


def epoch_rows(args: argparse.Namespace) -> list[Row]:
    data, on_gpu = dict(images=args.images, num_classes=10, side=32), args.device == "cuda"
    workers = args.workers if on_gpu else 0
    others = [make_runner("stock", data, workers).train_loop.run_epoch, plain_epoch(data, workers, args.device)]
    stock, plain, ours = beside(others, make_runner("ours", data), args)
    name = f"ResNet-32 epoch, {args.images} images"
    rows = [(name, stock, ours), (f"{name}, beside a plain loop", plain, ours)]
    if on_gpu:
        single = beside([], make_runner("ours", data, **{"model.gpu_precision": "fp32"}), args)[0]
        mra = beside([], make_runner("ours", data, method="mra_drs"), args)[0]
        rows += [
            ("the same, ours in fp32", plain, single),
            ("ours with MRA's three passes, stock with one", stock, mra),
        ]
    else:
        stock.megabytes, ours.megabytes = (in_new_process(few_steps, name)[1] for name in ("stock", "ours"))
    return rows


def kernel_rows(args: argparse.Namespace) -> list[Row]:
    """Our loop on our Triton kernels, beside the same loop on cuDNN's and on those that `torch.compile` writes."""
    if args.device != "cuda":
        return []
    data = dict(images=args.images // BATCH * BATCH, num_classes=10, side=32)
    ours = beside([], make_runner("ours", data), args)[0]
    plain, compiled = (make_runner("ours", data, **{"model.backbone.fused": False}) for _ in range(2))
    compiled.model.backbone.compile()
    return [
        (f"ResNet-32 epoch as a graph, beside {name}", beside([], runner, args)[0], ours)
        for name, runner in (("cuDNN", plain), ("torch.compile", compiled))
    ]


def few_steps(side: str) -> None:
    make_runner(side, dict(images=3 * BATCH, num_classes=10, side=32)).train_loop.run_epoch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    works = dict(host=host_rows, epoch=epoch_rows, kernels=kernel_rows)
    found = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=["cpu", "cuda"], default=found)
    parser.add_argument("--only", choices=list(works))
    parser.add_argument("--images", type=int, default=12406, help="an epoch's length (default: CIFAR-10-LT's)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workers", type=int, default=8, help="the other sides' loader workers on a GPU")
    parser.add_argument("--untuned", action="store_true", help="also time other class counts and image sizes")
    args = parser.parse_args()
    if args.device != found:
        parser.error("mmengine trains on a GPU if and only if it sees one. CUDA_VISIBLE_DEVICES= hides it.")
    with redirect_stdout(sys.stderr):
        parts = [rows for name, rows in works.items() if args.only in (None, name)]
        rows = [row for part in parts for row in part(args)]
    report(rows, args.device)


if __name__ == "__main__":
    main()
