"""Timing ours beside stock: interleaved repeats, medians, peak memory and the ratio."""

import platform
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from mra_mm.tables import format_table


@dataclass
class Cost:
    seconds: float
    megabytes: float | None = None


def time_once(work: Callable[[], Any], device: str = "cpu") -> Cost:
    """On a GPU, the memory is torch's peak allocation during the work."""
    on_gpu = device.startswith("cuda")
    if on_gpu:
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    work()
    if on_gpu:
        torch.cuda.synchronize()
    return Cost(time.perf_counter() - start, torch.cuda.max_memory_allocated() / 1e6 if on_gpu else None)


def side_by_side(
    works: Sequence[Callable[[], Any]], repeats: int = 5, warmup: int = 1, device: str = "cpu"
) -> list[Cost]:
    """Run the works in turn, so that a change in the machine's load meets them all, and return each one's median."""
    rounds = [[time_once(work, device) for work in works] for _ in range(warmup + repeats)][warmup:]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), costs[-1].megabytes)
        for costs in zip(*rounds, strict=True)
    ]


def peak_megabytes() -> float:
    """This process's peak resident memory. Unlike `getrusage`, it does not inherit the parent's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def _measure(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, float]:
    return function(*args), peak_megabytes()


def in_new_process(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Return a top-level function's result and the peak megabytes of the fresh process that ran it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, function, args).result()


def describe(device: str = "cpu") -> str:
    name = torch.cuda.get_device_name() if device.startswith("cuda") else f"{platform.machine()} CPU"
    return f"{name}, {torch.get_num_threads()} thread(s), torch {torch.__version__}"


def report(rows: Sequence[tuple[str, Cost, Cost]], device: str = "cpu") -> None:
    """Print one line for each (work, stock's cost, our cost)."""
    cells = [
        (
            work,
            *(f"{cost.seconds:.4g}" for cost in (stock, ours)),
            f"{stock.seconds / ours.seconds:.2f}x",
            *(None if cost.megabytes is None else f"{cost.megabytes:.0f}" for cost in (stock, ours)),
        )
        for work, stock, ours in rows
    ]
    print(describe(device))
    print(format_table(["work", "stock s", "ours s", "ratio", "stock MB", "ours MB"], cells), flush=True)
