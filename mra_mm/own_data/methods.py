"""The methods that `init` can give a classifier."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    """Attributes:
    tunes: What trains besides the head: the "network", "adapters" in it, or "nothing".
    balanced: Whether the loss takes the classes' prior off, as Balanced Softmax does.
    mixes, has_peer: MRA's two parts, MR-mixup and reweighted mutual learning.
    """

    tunes: str = "network"
    balanced: bool = True
    mixes: bool = False
    has_peer: bool = False


DEFAULT_METHOD = "balanced-softmax"
METHODS = {
    DEFAULT_METHOD: Method(),
    "plain": Method(balanced=False),
    "mr-mixup": Method(mixes=True),
    "rml": Method(has_peer=True),
    "mra": Method(mixes=True, has_peer=True),
    "lift": Method(tunes="adapters"),
    "frozen": Method(tunes="nothing"),
}
