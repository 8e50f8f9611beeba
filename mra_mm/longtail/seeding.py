"""Randomness that depends on the seed and the position in the run alone, so a resumed run equals an unbroken one."""

import hashlib
import random
from typing import Any

import numpy as np
import torch


def derive_seed(*parts: int) -> int:
    """Hash integers, such as a seed, a rank and a step, into a 63-bit seed."""
    digest = hashlib.blake2b(repr([int(part) for part in parts]).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def seed_host(seed: int) -> None:
    """Seed the global generators of Python, NumPy and torch's CPU, from which the stock transforms draw."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)


class Draw(int):
    """A sample's index that carries the seed of its augmentation to whichever worker loads it."""

    seed: int

    def __new__(cls, index: int, seed: int) -> "Draw":
        draw = super().__new__(cls, index)
        draw.seed = seed
        return draw

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return Draw, (int(self), self.seed)


class SeededDraws:
    """Data set mixin, listed before the stock base class: a `Draw` seeds the pipeline."""

    def __getitem__(self, index: int) -> Any:
        if isinstance(index, Draw):
            seed_host(index.seed)
        return super().__getitem__(int(index))  # type: ignore[misc]


def host_random_state() -> tuple[object, ...]:
    """A value that changes whenever Python's, NumPy's or torch's global CPU generator is used."""
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), *position, torch.get_rng_state().numpy().tobytes()
