"""Triton kernels for training narrow networks on a GPU. `fused` decides where they apply."""

from .conv import NarrowConv
from .norm import NormAddReLU

__all__ = ["NarrowConv", "NormAddReLU"]
