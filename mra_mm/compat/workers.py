"""A runner is freed only by the cycle collector, which closes a loader's queues before the loader can tell its
persistent workers to stop. torch then waits 5 s for each worker, in the middle of the next stage or run.
"""

from mmengine.runner import BaseLoop, Runner


def stop_workers(runner: Runner) -> None:
    """End the persistent workers of the loops that have run. A loader starts new ones when it is next read."""
    for loop in (runner._train_loop, runner._val_loop):
        if isinstance(loop, BaseLoop) and getattr(loop.dataloader, "_iterator", None) is not None:
            loop.dataloader._iterator._shutdown_workers()
            loop.dataloader._iterator = None
