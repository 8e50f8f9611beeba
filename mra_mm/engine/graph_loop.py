"""The epoch-based loop, with its step replayed as a CUDA graph where that is possible."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import nn

from .graph_step import GraphedStep, why_not_capturable


class _FirstBatches:
    def __init__(self, loader: Any, count: int) -> None:
        self._loader, self._count = loader, count

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __iter__(self) -> Iterator[Any]:
        return islice(self._loader, self._count)

    def __len__(self) -> int:
        return self._count


@LOOPS.register_module()
class GraphTrainLoop(EpochBasedTrainLoop):
    """Every hook runs at every step, as in the stock loop. On the CPU, or with `graph=False`, it is the stock loop.

    Changes that hooks make to the model are noticed at the start of each epoch; the optimiser's, at every step.

    Args:
        max_iters: Stop after this many steps instead, in the middle of an epoch if need be.
    """

    dataloader: Any

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        max_epochs: int,
        graph: bool = True,
        max_iters: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(runner, dataloader, max_epochs, **kwargs)
        if max_iters is not None:
            self._max_iters, self._max_epochs = max_iters, -(-max_iters // len(self.dataloader))
        self.graph = graph
        self.step: GraphedStep | None = None

    def run(self) -> nn.Module:
        with self.graphed():
            return super().run()

    def run_epoch(self) -> None:
        whole = self.dataloader
        if (left := self.max_iters - self.iter) < len(whole):
            self.dataloader = _FirstBatches(whole, max(left, 0))
        try:
            super().run_epoch()
        finally:
            self.dataloader = whole

    @contextmanager
    def graphed(self) -> Iterator[None]:
        """Epochs that run inside this context replay a graph, if they can."""
        if not self._can_record():
            yield
            return
        # The default stream cannot be recorded. A caller that has its own stream keeps it.
        outer = torch.cuda.current_stream()
        outer.synchronize()
        with torch.cuda.stream(torch.cuda.Stream() if outer == torch.cuda.default_stream() else outer):
            self.step = GraphedStep(self.runner.model, self.runner.optim_wrapper, self.runner.logger)
            try:
                yield
            finally:
                self.step.clear()

    def _can_record(self) -> bool:
        runner = self.runner
        if not self.graph or not next(runner.model.parameters()).is_cuda:
            return False
        if reason := "there are several ranks" if runner.distributed else why_not_capturable(runner.optim_wrapper):
            runner.logger.info(f"Training without a CUDA graph: {reason}.")
        return not reason

    def run_iter(self, idx: int, data_batch: Any) -> None:
        if self.step is None:
            super().run_iter(idx, data_batch)
            return
        self.runner.call_hook("before_train_iter", batch_idx=idx, data_batch=data_batch)
        if idx == 0:
            self.step.refresh()
        outputs = self.step(data_batch)
        self.runner.call_hook("after_train_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs)
        self._iter += 1
