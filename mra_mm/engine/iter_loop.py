"""An iteration-based loop that resumes at once. The stock one loads every batch that it has trained on again."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner


class _FromStep:
    """A batch sampler without its first batches. Only their indices are replayed."""

    def __init__(self, batches: Any, start: int) -> None:
        self.batches = batches
        self.sampler = batches.sampler
        self.batch_size = batches.batch_size
        self.start = start

    def __iter__(self) -> Iterator[list[int]]:
        return islice(self.batches, self.start, None)

    def __len__(self) -> int:
        return len(self.batches)


class _AlreadySkipped:
    """Lets the stock loop discard one item for each step already trained. The fork does that with `skip_iter`."""

    def __init__(self, batches: Iterator[Any], start: int) -> None:
        self._items = chain(repeat(None, start), batches)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._items)

    def skip_iter(self, steps: int) -> None:
        for _ in range(steps):
            next(self)


@LOOPS.register_module()
class ResumableIterLoop(IterBasedTrainLoop):
    dataloader_iterator: Iterator[Any]

    def __init__(self, runner: Runner, dataloader: Any, **kwargs: Any) -> None:
        diff_rank_seed = runner._randomness_cfg.get("diff_rank_seed", False)
        loader = runner.build_dataloader(dataloader, seed=runner.seed, diff_rank_seed=diff_rank_seed)
        endless = isinstance(getattr(loader.batch_sampler, "sampler", None), InfiniteSampler)
        start = getattr(runner, "resume_step", 0) if endless else 0
        if start:
            # DataLoader refuses a plain assignment once it is built.
            object.__setattr__(loader, "batch_sampler", _FromStep(loader.batch_sampler, start))
        super().__init__(runner, loader, **kwargs)
        if start:
            self.dataloader_iterator = _AlreadySkipped(self.dataloader_iterator, start)
