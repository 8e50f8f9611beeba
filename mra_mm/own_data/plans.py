"""Choosing a model and a schedule for a data set's size and a machine."""

import math
import os
from dataclasses import dataclass

SIZES = (64, 96, 128, 160, 224)
# A step of MRA runs the main network twice and its peer once.
PASSES = {"balanced-softmax": 1, "plain": 1, "mra": 3}
# Seconds on one core of an AMD EPYC with AVX-512: a detector's step, and a ResNet-18's training image by its side.
DETECTOR_STEP = 0.7


def image_seconds(size: int) -> float:
    return 0.002 + 0.0048 * (size / 64) ** 2


@dataclass(frozen=True)
class Machine:
    """Memory is in bytes. `gpu_memory` is 0 without a GPU."""

    threads: int
    memory: int
    gpu_memory: int = 0

    @classmethod
    def here(cls) -> "Machine":
        import torch

        from mra_mm.compat.gpus import require_usable_gpus

        require_usable_gpus()  # or the config would be one for the CPU
        gpu_memory = torch.cuda.get_device_properties(0).total_memory if torch.cuda.is_available() else 0
        return cls(torch.get_num_threads(), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), gpu_memory)

    @property
    def speed(self) -> float:
        """In cores. Small batches do not keep many of them busy."""
        return self.threads**0.7

    def __str__(self) -> str:
        return "a GPU" if self.gpu_memory else f"a CPU with {self.threads} thread{'s' * (self.threads > 1)}"


@dataclass(frozen=True)
class ClassifierPlan:
    method: str
    depth: int
    size: int
    batch: int
    epochs: int
    lr: float
    workers: int | None  # None holds the images in memory
    minutes: float | None  # an estimate, for a CPU


@dataclass(frozen=True)
class DetectorPlan:
    small: bool  # ResNet-18 and 2 images a step; otherwise ResNet-50 and 16
    steps: int
    minutes: float | None


def plan_classifier(images: int, side: int, method: str, machine: Machine, minutes: float) -> ClassifierPlan:
    """`side` is a typical image's short side. On a CPU, image size and epochs are cut to fit into `minutes`."""
    batch = 16 if images < 256 else 32 if images < 2048 or 0 < machine.gpu_memory < 8e9 else 64
    epochs = 10 if images > 200_000 else min(100, max(30, math.ceil(600 * batch / images)))
    # A pretrained network gains from enlarging small images, but only so far.
    sizes = [size for size in SIZES if size <= max(SIZES[0], 4 * side)]
    size, estimate = sizes[-1], None
    if not machine.gpu_memory:
        per_epoch = {each: images * PASSES[method] * image_seconds(each) / machine.speed / 60 for each in sizes}
        size = max((each for each in sizes if 10 * per_epoch[each] <= minutes), default=sizes[0])
        epochs = max(1, min(epochs, round(minutes / per_epoch[size])))
        estimate = epochs * per_epoch[size]
    fits = 3 * size**2 * images < machine.memory / 4
    lr = float(f"{1e-3 * math.sqrt(batch / 64):.1g}")
    workers = None if fits else min(8, machine.threads)
    return ClassifierPlan(method, 50 if machine.gpu_memory else 18, size, batch, epochs, lr, workers, estimate)


def plan_detector(images: int, machine: Machine, minutes: float) -> DetectorPlan:
    """Aim at 36 epochs, within LVIS's 90,000 steps on a GPU and within `minutes` on a CPU."""
    if machine.gpu_memory:
        return DetectorPlan(False, min(90_000, max(500, round(36 * images // 16, -2))), None)
    per_step = DETECTOR_STEP / machine.speed / 60
    steps = max(100, round(int(min(minutes / per_step, max(1000, 36 * images / 2))), -2))
    return DetectorPlan(True, steps, steps * per_step)
