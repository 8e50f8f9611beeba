"""Stretching an iteration-based schedule to another total batch size."""

from typing import Any

LOOP_STEPS = ("max_iters", "val_interval")
SCHEDULER_STEPS = ("begin", "end", "milestones", "step_size", "T_max")


def stretch(steps: int, factor: float) -> int:
    """Scale a step count. A positive one stays positive, and mmengine's 0 and -1 keep their meaning."""
    return max(1, round(steps * factor)) if steps > 0 else steps


def stretch_loop(loop: dict[str, Any], factor: float) -> None:
    _stretch_entries(loop, LOOP_STEPS, factor)
    if loop.get("val_begin", 1) > 1:
        loop["val_begin"] = stretch(loop["val_begin"], factor)
    if pairs := loop.get("dynamic_intervals"):
        loop["dynamic_intervals"] = [(stretch(start, factor), stretch(every, factor)) for start, every in pairs]


def stretch_schedulers(schedulers: Any, factor: float) -> None:
    """Take one scheduler's config, a list of them, or a dictionary of either for several optimisers."""
    if isinstance(schedulers, dict) and "type" in schedulers:
        if not schedulers.get("by_epoch", True):
            _stretch_entries(schedulers, SCHEDULER_STEPS, factor)
    elif schedulers is not None:
        for scheduler in schedulers.values() if isinstance(schedulers, dict) else schedulers:
            stretch_schedulers(scheduler, factor)


def _stretch_entries(cfg: dict[str, Any], keys: tuple[str, ...], factor: float) -> None:
    for key in keys:
        if isinstance(value := cfg.get(key), list | tuple):
            cfg[key] = [stretch(steps, factor) for steps in value]
        elif value is not None:
            cfg[key] = stretch(value, factor)
