"""Timing a few real steps of a config on this machine, with random weights and images."""

import io
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

from mra_mm.formats.images import read_image
from mra_mm.longtail.counts import ClassCounts, count_classes

from .classifier_plan import ClassifierPlan
from .machine import Seconds

LONG_ENOUGH = 1.0  # seconds: work is repeated until it has taken this long
DISK_SPEED = 2e8  # bytes a second
LOOP_COST = 0.002  # seconds that the loop and its hooks add to a step


def seconds_of(work: Callable[[], Any], warm_up: int = 1, patience: float = 1, least: int = 1) -> list[float]:
    import torch

    times: list[float] = []
    while len(times) < warm_up + least or (sum(times[warm_up:]) < patience * LONG_ENOUGH and len(times) < 200):
        started = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return times[warm_up:]


@cache
def import_seconds(scope: str) -> float:
    """What `train` will wait for its imports. In a process that has them already, as one using the API, it is 0."""
    started = time.perf_counter()
    from mra_mm.engine.task import task_of

    task_of(scope)
    return time.perf_counter() - started


@contextmanager
def trainable(text: str) -> Iterator[tuple[Any, Any, Any]]:
    """Yield a config, its model on this machine's device, and its optimiser. The caller's random state stays."""
    import torch
    from mmengine.device import get_device
    from mmengine.logging import MMLogger
    from mmengine.optim import build_optim_wrapper
    from mmengine.registry import MODELS, DefaultScope

    from mra_mm.engine import load_config
    from mra_mm.engine.own_call import own_call

    level = (logger := MMLogger.get_current_instance()).level
    with own_call(), tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        (file := Path(folder, "draft.py")).write_text(text, encoding="utf-8")
        cfg = load_config(file)
        logger.setLevel("ERROR")
        try:
            with DefaultScope.overwrite_default_scope(cfg.default_scope):
                model = MODELS.build(cfg.model).to(get_device())
                yield cfg, model, build_optim_wrapper(model, cfg.optim_wrapper)
        finally:
            logger.setLevel(level)


def time_classifier(plan: ClassifierPlan, text: str, counts: Sequence[int], paths: Sequence[str]) -> Seconds:
    """`text` is the plan's config, and `paths` are some of the images."""
    import torch
    from mmengine.dataset import Compose

    from mra_mm.engine.predictor import loaded

    started = time.perf_counter()
    with trainable(text) as (cfg, model, optimiser):
        building, device = time.perf_counter() - started, model.data_preprocessor.device
        labels = tuple(range(len(counts)))
        _hand_out(model, ClassCounts(tuple(map(str, labels)), labels, (*counts,), (*counts,), sum(counts)))
        images = torch.randint(256, (plan.batch, 3, plan.size, plan.size), dtype=torch.uint8).to(device)
        batch = dict(inputs=images, data_samples=torch.arange(plan.batch, device=device) % len(counts))

        @torch.no_grad()
        def look(images: Any = images) -> Any:
            with model.training_precision(images):
                return model.eval().extract_feat(model.data_preprocessor(dict(batch, inputs=images))["inputs"])[-1]

        few = images if images.is_cuda else images[:8]
        looking = min(seconds_of(lambda: look(few), patience=0.25)) / len(few)
        if plan.method.tunes == "nothing":
            batch["inputs"], model.trains_on_features = look(few[:1]).float().repeat(plan.batch, 1), True
        # The first steps also grow the heap, so the fastest is most like those of a long run.
        stepping = min(seconds_of(lambda: model.train().train_step(batch, optimiser), least=3))
        saving, fit, files = _saving(model, optimiser), Compose([cfg.fit]), cycle(paths)
        reading = statistics.mean(seconds_of(lambda: fit(loaded(read_image(next(files)))), patience=0.5, least=4))
    # Training builds the network a second time, to fit the first weights to it.
    start = import_seconds(cfg.default_scope) + 3 * building + 1
    return Seconds(start, stepping + LOOP_COST, saving, looking, reading + 3e-4)


def time_detector(text: str) -> tuple[float, float]:
    """Return the seconds that a config takes besides its steps, and those of a step, which depend on its images."""
    from mmengine.runner import Runner

    started = time.perf_counter()
    with trainable(text) as (cfg, model, optimiser):
        loader = Runner.build_dataloader(cfg.train_dataloader, seed=0)
        _hand_out(model, count_classes(loader.dataset))
        building, batches = time.perf_counter() - started, iter(loader)
        step = statistics.mean(seconds_of(lambda: model.train().train_step(next(batches), optimiser), 2, patience=5))
    return import_seconds(cfg.default_scope) + 3 * building + 3, step + LOOP_COST


def time_tokens(text: str, images: Sequence[int]) -> Seconds:
    """`text` is the config of a detector on tokens, and `images` are a few usual ones of its training set."""
    import torch
    from mmengine.dataset import pseudo_collate
    from mmengine.runner import Runner

    started = time.perf_counter()
    with trainable(text) as (cfg, model, optimiser), tempfile.TemporaryDirectory() as folder:
        dataset = Runner.build_dataloader(cfg.train_dataloader, seed=0).dataset
        _hand_out(model.train(), count_classes(dataset))
        building, indices, items = time.perf_counter() - started, cycle(images), list[Any]()
        reading = statistics.mean(seconds_of(lambda: items.append(dataset[next(indices)]), 1, 0, len(images) - 1))
        if model.backbone.cache:
            model.backbone.cache.folder = Path(folder)
        unseen, size = iter(items), cfg.train_dataloader.batch_size
        batches = cycle([pseudo_collate((items[start:] + size * items)[:size]) for start in range(len(items))])

        @torch.no_grad()
        def look() -> None:
            inputs = model.data_preprocessor(pseudo_collate([next(unseen)]), training=True)["inputs"]
            with model.training_precision(inputs):
                model.backbone(inputs)

        looking = statistics.mean(seconds_of(look, 1, 0, len(items) - 1))
        # The optimiser moves its matrices in every fourth step.
        stepping = statistics.mean(seconds_of(lambda: model.train_step(next(batches), optimiser), 4, 0, 8))
        saving = _saving(model, optimiser)
    start = import_seconds(cfg.default_scope) + 3 * building + 1
    return Seconds(start, stepping + LOOP_COST, saving, looking, reading)


def _saving(model: Any, optimiser: Any) -> float:
    import torch

    stored = io.BytesIO()
    (seconds,) = seconds_of(lambda: torch.save([model.state_dict(), optimiser.state_dict()], stored), 0, 0)
    return seconds + stored.tell() / DISK_SPEED


def _hand_out(model: Any, counts: ClassCounts) -> None:
    from mra_mm.engine.counts_hook import count_users

    for user in count_users(model):
        user.set_counts(counts)
