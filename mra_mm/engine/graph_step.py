"""A whole training step, from augmentation to the weight update, recorded once as a CUDA graph and replayed."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch
from mmengine.logging import MMLogger
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mra_mm.longtail.seeding import host_random_state

WARMUP_STEPS = 2  # ordinary steps that fill the optimiser's state and the libraries' caches before a recording
MAX_GRAPHS = 4
PLAIN = (bool, int, float, str)


def why_not_capturable(optim_wrapper: Any) -> str | None:
    """Name what keeps this optimiser out of a graph, if anything does."""
    if type(optim_wrapper) is not OptimWrapper:
        return f"{type(optim_wrapper).__name__} decides on the host what a step does"
    if optim_wrapper.clip_grad_kwargs or optim_wrapper._accumulative_counts > 1:
        return "gradient clipping and accumulation run on the host"
    groups = optim_wrapper.optimizer.param_groups
    if not all(group.get("fused") and group.get("capturable", True) for group in groups):
        return "the optimiser needs fused=True, and Adam also capturable=True"
    return None


def model_signature(model: nn.Module) -> list[Hashable]:
    """What a recording takes as fixed: the modules' plain attributes, and the place of each parameter and buffer."""
    settings = [(key, value) for m in model.modules() for key, value in vars(m).items() if isinstance(value, PLAIN)]
    tensors = [(tensor.data_ptr(), tensor.requires_grad) for tensor in (*model.parameters(), *model.buffers())]
    return [*settings, *tensors]


@dataclass
class Recording:
    graph: torch.cuda.CUDAGraph
    batch: dict[str, Tensor]
    names: list[str]
    losses: Tensor

    def replay(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        for key, tensor in batch.items():
            self.batch[key].copy_(tensor, non_blocking=True)
        self.graph.replay()
        return dict(zip(self.names, self.losses.clone().unbind(), strict=True))


class GraphedStep:
    """Stands in for `model.train_step` on batches that are dictionaries of tensors. Call it on a side stream.

    Each batch shape gets its own recording. The learning rates live on the device, so schedules need no new one.
    """

    def __init__(self, model: nn.Module, optim_wrapper: OptimWrapper, logger: MMLogger) -> None:
        self.model, self.optim_wrapper, self.logger = model, optim_wrapper, logger
        self.replays = 0
        self._enabled = True
        self._device = next(model.parameters()).device
        self._groups = optim_wrapper.optimizer.param_groups
        self._rates = [torch.zeros((), device=self._device) for _ in self._groups]
        self._host_rates = [0.0] * len(self._groups)
        self._recordings: dict[Hashable, Recording] = {}
        self._seen: Counter[Hashable] = Counter()
        self._signature: list[Hashable] = []

    def __call__(self, batch: Any) -> dict[str, Tensor]:
        if self._enabled and not (isinstance(batch, dict) and all(map(torch.is_tensor, batch.values()))):
            self._disable("the batches hold more than tensors, so the data set is not InMemory")
        if not self._enabled:
            return self._eager(batch)
        key = self._key(batch)
        if key not in self._recordings:
            self._seen[key] += 1
            if self._seen[key] <= WARMUP_STEPS or len(self._recordings) == MAX_GRAPHS:
                return self._warm_up(batch)
            self._recordings[key] = self._record(batch)
        self._upload_rates()
        self.replays += 1
        return self._recordings[key].replay(batch)

    def refresh(self) -> None:
        """Forget the recordings if the model has changed since they were made, as it does when a hook switches it."""
        if (signature := model_signature(self.model)) != self._signature:
            self._signature = signature
            self.clear()

    def clear(self) -> None:
        torch.cuda.current_stream().synchronize()
        self._recordings.clear()
        self._seen.clear()

    def _key(self, batch: dict[str, Tensor]) -> Hashable:
        settings = (value for group in self._groups for key, value in group.items() if key not in ("lr", "params"))
        return *(tensor.shape for tensor in batch.values()), *map(repr, settings)

    def _eager(self, batch: Any) -> dict[str, Tensor]:
        losses = self.model.train_step(batch, optim_wrapper=self.optim_wrapper)  # type: ignore[operator]
        return {name: loss.detach() for name, loss in losses.items()}

    def _warm_up(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        before = host_random_state()
        losses = self._eager(batch)
        if host_random_state() != before:
            self._disable("the step draws random numbers on the host, which a graph would repeat for ever")
        return losses

    def _record(self, batch: dict[str, Tensor]) -> Recording:
        static = {key: tensor.to(self._device, copy=True) for key, tensor in batch.items()}
        graph, host_rates = torch.cuda.CUDAGraph(), [group["lr"] for group in self._groups]
        self._set_rates(self._rates)
        try:
            # Other threads, such as a loader's, may go on using the GPU meanwhile.
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
                losses = self._eager(static)
                stacked = torch.stack([loss.float() for loss in losses.values()])
        except RuntimeError as error:
            error.add_note("The step could not be recorded as a CUDA graph. train_cfg.graph=False runs it plainly.")
            raise
        finally:
            self._set_rates(host_rates)
        return Recording(graph, static, list(losses), stacked)

    def _set_rates(self, rates: list[Any]) -> None:
        for group, rate in zip(self._groups, rates, strict=True):
            group["lr"] = rate

    def _upload_rates(self) -> None:
        for index, group in enumerate(self._groups):
            if group["lr"] != self._host_rates[index]:
                self._host_rates[index] = group["lr"]
                self._rates[index].fill_(group["lr"])

    def _disable(self, reason: str) -> None:
        self._enabled = False
        self.logger.info(f"Training without a CUDA graph: {reason}.")
