"""Going on from a checkpoint: on all ranks alike, and with the rate and schedule that the config has now."""

import copy
import hashlib
import os
import warnings
from typing import Any

from mmengine.dist import all_gather_object, is_distributed
from mmengine.optim import OptimWrapperDict
from mmengine.runner import Runner

from mra_mm.compat.checkpoints import plain
from mra_mm.errors import UserError

START_ANEW = "To start a new run from its weights, set load_from and leave out --resume."
PROGRESS = ("last_step", "_global_step", "_last_value", "verbose")  # a scheduler's entries that are no settings
DEVICE_SETTINGS = ("params", "fused", "foreach", "capturable")  # an optimiser's, which its stored state depends on


def require_one_state(checkpoint: str | None, resume: bool) -> None:
    """Nodes that do not share a folder find different checkpoints, or only the first finds any."""
    if not is_distributed():
        return
    found = all_gather_object((resume, _fingerprint(checkpoint), checkpoint))
    if rank := next((rank for rank, own in enumerate(found) if own[:2] != found[0][:2]), 0):
        first, other = (own[2] if own[1] else "no checkpoint" for own in (found[0], found[rank]))
        raise UserError(
            f"The ranks would start from different states: rank 0 has {first}, and rank {rank} has "
            f"{'another file of that name' if other == first else other}. Give all nodes one shared folder, or "
            "copy the first node's folder to the others."
        )


def _fingerprint(checkpoint: str | None) -> str | None:
    if not checkpoint or "://" in checkpoint:
        return checkpoint
    if not os.path.isfile(path := os.path.expanduser(checkpoint)):
        return None
    with open(path, "rb") as file:
        start = file.read(2**20)
        file.seek(max(0, os.path.getsize(path) - 2**20))  # the archive's index, with a checksum of each tensor
        return hashlib.sha256(start + file.read()).hexdigest()


def open_ended(schedulers: Any, checkpoint: dict[str, Any]) -> list[int]:
    """Return the positions of the schedulers that decayed up to the end of the checkpoint's run.

    Left with that end, they would hold a longer run at a rate of nearly 0.
    """
    lengths, states = checkpoint.get("message_hub", {}).get("runtime_info", {}), checkpoint.get("param_schedulers")
    if not isinstance(schedulers, list) or not isinstance(states, list):
        return []

    def to_the_end(state: dict[str, Any]) -> bool:
        end = state["begin"] + state["T_max"] if "T_max" in state else state["end"] if "power" in state else None
        return end is not None and end == lengths.get("max_epochs" if state["by_epoch"] else "max_iters")

    return [index for index, state in enumerate(states[: len(schedulers)]) if to_the_end(state)]


class Schedule:
    """The optimiser's settings and the schedulers as the config gives them. mmengine's resume overwrites both."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._settings = [{k: v for k, v in group.items() if k not in DEVICE_SETTINGS} for group in self._groups()]
        self._states = [copy.deepcopy(each.state_dict()) for each in self._schedulers()]

    def reapply(self, stored_schedulers: int) -> bool:
        """After the resume, put back what differs, as if it had held from the first step. Say if anything did."""
        runner, groups, schedulers = self._runner, self._groups(), self._schedulers()
        if any(
            {"momentum", "betas"} & (own.keys() ^ group.keys())
            for own, group in zip(self._settings, groups, strict=True)
        ):
            raise UserError(f"{runner._load_from} was trained with another optimiser. {START_ANEW}")
        by_score = any(getattr(each, "need_val_args", False) for each in schedulers)
        changed = any(map(_differ, self._settings, groups))
        if not by_score:
            changed |= stored_schedulers != len(schedulers)
            changed |= any(_differ(own, each.state_dict()) for own, each in zip(self._states, schedulers, strict=True))
        if not changed:
            return False
        if by_score:
            raise UserError(f"The rate follows past scores, so the optimiser cannot change on --resume. {START_ANEW}")
        for own, group in zip(self._settings, groups, strict=True):
            group.update(own)
        for own, each in zip(self._states, schedulers, strict=True):
            each.load_state_dict(own)
        self._replay(schedulers)
        return True

    def _replay(self, schedulers: list[Any]) -> None:
        runner = self._runner
        steps_an_epoch = -(-runner.iter // runner.epoch) if runner.epoch else 0
        with warnings.catch_warnings(action="ignore"):  # of a scheduler that steps before the optimiser
            for step in range(1, runner.iter + 1):
                epoch_ends = steps_an_epoch and (step % steps_an_epoch == 0 or step == runner.iter)
                for by_epoch in (False, True) if epoch_ends else (False,):
                    for each in schedulers:
                        if each.by_epoch == by_epoch:
                            each.step()

    def _groups(self) -> list[dict[str, Any]]:
        wrapper = self._runner.optim_wrapper
        wrappers = wrapper.values() if isinstance(wrapper, OptimWrapperDict) else [wrapper]
        return [group for each in wrappers for group in each.param_groups]

    def _schedulers(self) -> list[Any]:
        built = self._runner.param_schedulers or []
        return [each for own in built.values() for each in own] if isinstance(built, dict) else built


def _differ(configured: dict[str, Any], stored: dict[str, Any]) -> bool:
    """A value that a scheduler moves is compared as it was at the start."""
    keys = [key for key in configured if key in stored and key not in PROGRESS and f"initial_{key}" not in configured]
    return any(plain(configured[key]) != plain(stored[key]) for key in keys)
