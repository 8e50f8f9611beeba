"""Several training runs at once in one process.

A small network leaves most of a GPU idle, and separate processes only take turns on it. Runs on separate streams of
one process really overlap. Each run has a thread, but only the one whose turn it is runs Python, because the random
generators and mmengine's current logger and message hub are global.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.compat.current_logger import make_current

_turn = threading.Lock()
_lane = threading.local()


def _take_turn() -> None:
    _turn.acquire()
    if _lane.generator is not None:  # a graph reads its random state on the device, so runs cannot share one
        torch.cuda.default_generators[torch.cuda.current_device()].graphsafe_set_state(_lane.generator)


@contextmanager
def _own_lane() -> Iterator[None]:
    with _turn:
        if on_gpu := torch.cuda.is_available():
            torch.cuda.init()  # the default generators exist only after this
        stream = torch.cuda.Stream() if on_gpu else None
        _lane.generator = torch.Generator("cuda") if on_gpu else None
    try:
        _take_turn()
        with torch.cuda.stream(stream):
            yield
    finally:
        _turn.release()


def in_lanes(work: Callable[[], None], lanes: int) -> None:
    """Call `work` once in each of `lanes` threads. The runs that it trains need a `TakeTurnsHook`."""
    interrupted = threading.Event()

    def lane() -> None:
        _lane.interrupted = interrupted
        with _own_lane():
            work()

    with ThreadPoolExecutor(lanes) as pool:
        try:
            for future in [pool.submit(lane) for _ in range(lanes)]:
                future.result()
        except KeyboardInterrupt:  # only the main thread gets it, and the pool waits for the others
            interrupted.set()
            raise


@HOOKS.register_module()
class TakeTurnsHook(Hook):
    """Let the other lanes run after every `steps` steps. A run gives the same result as it would alone."""

    priority = "LOWEST"

    def __init__(self, steps: int = 2) -> None:
        self.steps = steps
        self._queued: torch.cuda.Event | None = None

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if (runner.iter + 1) % self.steps:
            return
        earlier = self._queued
        if _lane.generator is not None:
            self._queued = torch.cuda.Event(blocking=True)
            self._queued.record()
        _turn.release()
        try:
            if earlier is not None:  # waiting here, a turn behind, keeps the stream fed and holds no other run up
                earlier.synchronize()
        finally:
            _take_turn()
        if _lane.interrupted.is_set():
            raise KeyboardInterrupt
        make_current(runner.logger, runner.message_hub)
