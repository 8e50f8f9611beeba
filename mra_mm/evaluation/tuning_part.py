"""The part of a test set on which settings may be chosen, where the data set has no validation set."""

import numpy as np


def tuning_fifth(labels: np.ndarray) -> np.ndarray:
    """Mark the 1st, 6th, 11th, … test image of each class."""
    fifth = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        fifth[np.flatnonzero(labels == label)[::5]] = True
    return fifth
