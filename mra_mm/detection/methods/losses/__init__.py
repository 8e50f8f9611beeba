"""Classification losses for box heads."""

from .bags import BAGSLoss
from .eql import DropLoss, EQLLoss
from .eqlv2 import EQLv2Loss
from .federated import FederatedLoss
from .seesaw import LongTailSeesawLoss
from .sigmoid import SigmoidLoss

__all__ = [
    "BAGSLoss",
    "DropLoss",
    "EQLLoss",
    "EQLv2Loss",
    "FederatedLoss",
    "LongTailSeesawLoss",
    "SigmoidLoss",
]
