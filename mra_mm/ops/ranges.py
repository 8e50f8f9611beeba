"""Looking up, grouping and joining many indices at once."""

from typing import Any

import numpy as np


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the ranges ``starts[i] .. starts[i] + lengths[i]``. Returns each element's ``i`` and its value."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - np.cumsum(lengths))[owners]


def positions(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the position in ``ids`` (unique, not empty) of each wanted id, or -1."""
    order = np.argsort(ids)
    found = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
    return np.where(ids[found] == wanted, found, -1)


def group_by(keys: np.ndarray, num_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order that sorts ``keys``, and the ``num_keys + 1`` bounds of each key's rows in it."""
    return np.argsort(keys, kind="stable"), bounds_of(np.bincount(keys, minlength=num_keys))


def bounds_of(lengths: Any) -> np.ndarray:
    """Return where each of these ranges starts when they follow each other, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def places_among_equals(keys: np.ndarray) -> np.ndarray:
    """Number each run of equal keys, which are sorted, from 0."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
