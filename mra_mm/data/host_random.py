"""Noticing that some code has drawn random numbers on the host."""

import random

import numpy as np
import torch


def host_random_state() -> tuple[object, ...]:
    """A value that changes whenever Python's, NumPy's or torch's global CPU generator is used."""
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), *position, torch.get_rng_state().numpy().tobytes()
