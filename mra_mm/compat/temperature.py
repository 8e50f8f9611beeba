"""mmdet's cosine layers take `tempearture`, and the fork's take `temperature`. A config must open on both stacks."""

from functools import wraps
from inspect import signature
from typing import Any

from mmdet.models.layers import NormedConv2d, NormedLinear

SPELLINGS = ("temperature", "tempearture")


def accept_both_spellings() -> None:
    for layer in (NormedLinear, NormedConv2d):
        _accept(layer)


def _accept(layer: Any) -> None:
    stock = layer.__init__
    own, other = SPELLINGS if SPELLINGS[0] in signature(stock).parameters else SPELLINGS[::-1]

    @wraps(stock)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **{own if key == other else key: value for key, value in kwargs.items()})

    layer.__init__ = init
    setattr(layer, other, property(lambda self: getattr(self, own)))
