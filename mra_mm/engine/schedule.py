"""Fitting a config's batch and schedule to the number of ranks and the length of the run."""

from typing import Any

from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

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


def within_run(schedulers: Any, epochs: int, steps: int) -> Any:
    """Leave out the schedulers that would begin after a short run has ended. mmengine refuses them."""
    if not isinstance(schedulers, list):
        return schedulers

    def begins(own: Any) -> bool:
        return (
            not isinstance(own, dict)
            or "end" in own
            or own.get("begin", 0) < (epochs if own.get("by_epoch", True) else steps)
        )

    return list(filter(begins, schedulers))


def fit_to_batch(runner: Runner) -> None:
    """Keep the number of images seen. mmengine scales the rate alone, so one GPU would see an eighth of them."""
    scaling, loop = runner.auto_scale_lr or {}, runner._train_loop
    if not scaling.get("enable") or not isinstance(loop, dict) or "max_iters" not in loop or "max_epochs" in loop:
        return
    factor = scaling["base_batch_size"] / total_batch(runner)
    if factor == 1:
        return
    stretch_loop(loop, factor)
    stretch_schedulers(runner.param_schedulers, factor)
    for hook in runner.hooks:
        if isinstance(hook, CheckpointHook) and not hook.by_epoch:
            hook.interval = stretch(hook.interval, factor)
    runner.logger.info(
        f"The schedule is written for a total batch of {scaling['base_batch_size']}, and this run has "
        f"{total_batch(runner)}: steps, milestones and warm-up are scaled by {factor:g}, to {loop['max_iters']} "
        "steps, and the rate is divided by it. auto_scale_lr.enable=False takes the numbers as written."
    )


def share_batch(runner: Runner, resumed_total: int | None) -> None:
    """Divide the batch among the ranks, where a config has `keep_total_batch`.

    It stays each rank's where the rate scales instead, where it was already divided by hand to give the recipe's
    total, and in a resumed run that had it so.
    """
    loader, scaling, ranks = runner._train_dataloader, runner.auto_scale_lr or {}, runner.world_size
    if ranks == 1 or not runner.cfg.get("keep_total_batch") or not isinstance(loader, dict):
        return
    written = loader["batch_size"]
    if not (scaling.get("enable") or written * ranks in (scaling.get("base_batch_size"), resumed_total)):
        loader["batch_size"] = max(1, round(written / ranks))
    rate = "The rate scales with it." if scaling.get("enable") else "The rate and the epochs are as written."
    runner.logger.info(
        f"The total batch is {total_batch(runner)}: {loader['batch_size']} on each of {ranks} ranks. {rate}"
    )


def total_batch(runner: Runner) -> int:
    loader = runner._train_dataloader
    return runner.world_size * (loader["batch_size"] if isinstance(loader, dict) else loader.batch_sampler.batch_size)
