"""mmdet's box heads let a loss choose its channels and activation, but not the bias that the classifier starts from.

With a zero bias, 1,203 sigmoids start at a loss in the hundreds. Our losses name their start.
"""

from functools import wraps

from mmdet.models.roi_heads import BBoxHead
from torch import nn


class SetsInitialBias:
    """Mixin of our losses. Other people's are left alone, whatever their attributes are called."""

    initial_bias: float


def let_losses_set_the_bias() -> None:
    stock = BBoxHead.init_weights

    @wraps(stock)
    def init_weights(self: BBoxHead) -> None:
        stock(self)
        if self.with_cls:
            _set_initial_bias(self.fc_cls, self.loss_cls)

    BBoxHead.init_weights = init_weights


def _set_initial_bias(classifier: nn.Linear, loss: nn.Module) -> None:
    """A bias that is not zero came from the user's `init_cfg` or a checkpoint, and stays."""
    value = getattr(loss, "initial_bias", None) if isinstance(loss, SetsInitialBias) else None
    if value is not None and classifier.bias is not None and not classifier.bias.any():
        nn.init.constant_(classifier.bias, value)
