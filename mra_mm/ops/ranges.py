"""Many ranges of indices as one array."""

import numpy as np


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the ranges ``starts[i] .. starts[i] + lengths[i]``. Returns each element's ``i`` and its value."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - np.cumsum(lengths))[owners]
