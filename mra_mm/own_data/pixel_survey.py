"""Choosing how a set's transparent or deep images become bytes, from a sample of its training images."""

import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.images import ImageFile, Reading
from mra_mm.ops.ranges import places_among_equals

SAMPLE, PER_CLASS = 300, 2
BACKGROUNDS = (255, 0, 128)
# Above and below the bulk of the values there is room for small bright or dark spots, but not for a hot pixel.
BULK, HEADROOM = (0.1, 99.9), 3


def sample_of(images: np.ndarray, labels: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return some of the `total` images, evenly spread, and each class's first. `images` (N,) show `labels` (N,)."""
    order = np.argsort(labels, kind="stable")
    firsts = order[places_among_equals(labels[order]) < PER_CLASS]
    return np.union1d(total[:: max(1, len(total) // SAMPLE)], images[firsts][:: max(1, len(firsts) // (4 * SAMPLE))])


def choose_reading(paths: list[str]) -> Reading:
    spreads, see_through = [], []
    for path in paths:
        try:
            if (file := ImageFile(path)).is_jpeg:
                continue
            colours, alpha = file.layers(turn=False)
        except UserError:  # the checks name it
            continue
        if colours.dtype != np.uint8 and (values := colours[np.isfinite(colours)]).size:
            spreads.append(np.percentile(values, (0, *BULK, 100)))
        if alpha is not None and alpha.min() < 255 and alpha.any():
            see_through.append(np.average(colours.reshape(alpha.size, -1).mean(1), weights=alpha.ravel()))
    return Reading(
        _background(np.array(see_through)) if see_through else None, _range(np.array(spreads)) if spreads else None
    )


def _background(inks: np.ndarray) -> int:
    """Return the grey from which nearly every image's visible pixels stand out most."""
    return max(BACKGROUNDS, key=lambda grey: np.percentile(np.abs(inks.clip(0, 255) - grey), 5))


def _range(spreads: np.ndarray) -> tuple[float, float] | None:
    """One scale serves the whole set, because an image's brightness may be what tells its class."""
    (least, low), (high, most) = spreads[:, :2].min(0), spreads[:, 2:].max(0)
    if high > low:
        least, most = max(least, low - HEADROOM * (high - low)), min(most, high + HEADROOM * (high - low))
    return (float(f"{least:.9g}"), float(f"{most:.9g}")) if most > least else None
