"""Training on a last batch of one image, whose deepest feature map may be a single pixel."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn


@contextmanager
def single_values_pass(model: nn.Module) -> Iterator[None]:
    """BatchNorm refuses one value a channel. In this context, such a layer uses its running statistics."""

    def choose_statistics(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        norm.train(inputs[0].numel() > inputs[0].size(1))

    with ExitStack() as undo:
        for module in model.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d) and module.training:
                undo.enter_context(module.register_forward_pre_hook(choose_statistics))
                undo.callback(module.train)
        yield
