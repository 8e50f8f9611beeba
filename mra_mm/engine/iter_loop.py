"""An iteration-based loop that resumes at once. The stock one loads every batch that it has trained on again."""

from collections.abc import Iterable, Iterator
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


@LOOPS.register_module()
class ResumableIterLoop(IterBasedTrainLoop):
    dataloader_iterator: Iterable[Any]

    def __init__(self, runner: Runner, dataloader: Any, **kwargs: Any) -> None:
        diff_rank_seed = runner._randomness_cfg.get("diff_rank_seed", False)
        loader = runner.build_dataloader(dataloader, seed=runner.seed, diff_rank_seed=diff_rank_seed)
        endless = isinstance(getattr(loader.batch_sampler, "sampler", None), InfiniteSampler)
        start = getattr(runner, "resume_step", 0) if endless else 0
        if start:
            # DataLoader refuses a plain assignment once it is built.
            object.__setattr__(loader, "batch_sampler", _FromStep(loader.batch_sampler, start))
        super().__init__(runner, loader, **kwargs)
        # The stock loop discards one item for each step already trained.
        self.dataloader_iterator = chain(repeat(None, start), self.dataloader_iterator)
