"""Rasterising many polygons at once, to the same pixels as the COCO API.

The COCO API snaps vertices to a grid five times finer than the pixels, walks along every edge, and notes where the
walk passes the middle of a pixel column. Here those crossings are solved for, with the same rounding.
"""

import numpy as np

from .ranges import concatenated_ranges

_FINE = 5


def rasterize(
    x: np.ndarray, y: np.ndarray, lengths: np.ndarray, mask_of_polygon: np.ndarray, shape: tuple[int, int, int]
) -> np.ndarray:
    """Draw each mask as the union of its polygons.

    Args:
        x, y: (V,) the vertices of all polygons, one polygon after another.
        lengths: (K,) the number of vertices of each polygon.
        mask_of_polygon: (K,) the mask that each polygon belongs to.
        shape: The number of masks, their height and their width.

    Returns:
        A bool array of that shape.
    """
    count, height, width = shape
    x, y = (np.trunc(_FINE * values.astype(np.float64) + 0.5) for values in (x, y))
    stops = np.cumsum(lengths)
    following = np.arange(1, len(x) + 1)
    following[stops - 1] = stops - lengths

    # An edge crosses the columns whose middle lies between its ends.
    columns_left = np.floor((x + 2) / _FINE).clip(0, width).astype(np.int64)
    ahead = columns_left[following]
    edges, columns = concatenated_ranges(np.minimum(columns_left, ahead), np.abs(ahead - columns_left))
    ends = following[edges]
    fine_rows = _crossing_rows(x[edges], y[edges], x[ends], y[ends], columns * float(_FINE) + 2)
    rows = np.ceil((fine_rows - 2) / _FINE).clip(0, height).astype(np.int64)

    # Sorted, a polygon's crossings of a column pair up as the first and the past-the-last row of a filled run.
    polygons = np.repeat(np.arange(len(lengths)), lengths)[edges]
    bits = int(height).bit_length()
    keys = np.sort((polygons * width + columns) << bits | rows)
    lanes = (mask_of_polygon[:, None] * width + np.arange(width)).ravel()
    cells = (keys & (1 << bits) - 1) * (count * width) + lanes[keys >> bits]
    depth = np.zeros((height + 1, count * width), np.int16)
    np.add.at(depth.reshape(-1), cells[0::2], np.int16(1))
    np.add.at(depth.reshape(-1), cells[1::2], np.int16(-1))
    for row in range(1, height):  # several times faster than cumsum along this axis
        depth[row] += depth[row - 1]
    return np.ascontiguousarray((depth[:height] > 0).reshape(height, count, width).transpose(1, 0, 2))


def _crossing_rows(x1: np.ndarray, y1: np.ndarray, x2: np.ndarray, y2: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Return the fine row at which each edge steps between the fine columns ``left`` and ``left + 1``."""
    dx, dy = x2 - x1, y2 - y1
    flat = np.abs(dx) >= np.abs(dy)
    # The walk runs along the longer axis, from its lower end.
    backward = np.where(flat, dx, dy) < 0
    x0, y0 = x1 + backward * dx, y1 + backward * dy
    slope = np.where(flat, dy, dx) / np.where(flat, dx, dy)
    along_x = np.trunc(y0 + slope * (left - x0 + (slope < 0)) + 0.5)
    # Along y, the step is next to where the exact line meets the columns' border: just before it or just after.
    near = np.rint((left + 0.5 - x0) / np.where(flat, 1, slope))
    passed = (x0 + slope * near + 0.5 >= left + 1) == (slope > 0)
    return np.where(flat, along_x, y0 + near - passed)
