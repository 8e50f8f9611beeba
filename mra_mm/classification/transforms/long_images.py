"""Sparing a centre crop the enlarging of a very long image, nearly all of which it then drops."""

from itertools import pairwise
from typing import Any

from mmcv.transforms import CenterCrop
from mmpretrain.datasets.transforms import ResizeEdge

LONGEST = 16  # times the short side


def with_trimming(steps: list[Any]) -> list[Any]:
    """Return a built pipeline in which `trim` comes before a short-side resize that a centre crop follows."""
    for index, (step, following) in enumerate(pairwise(steps)):
        crops = isinstance(step, ResizeEdge) and step.edge == "short" and isinstance(following, CenterCrop)
        if crops and max(following.crop_size) < LONGEST // 2 * step.scale:
            return [*steps[:index], trim, *steps[index:]]
    return steps


def trim(results: dict[str, Any]) -> dict[str, Any]:
    """Cut whole squares off both ends, so that the centre stays where it is."""
    height, width = results["img"].shape[:2]
    short, long = sorted((height, width))
    if (cut := (long // short - LONGEST) // 2 * short) > 0:
        results["img"] = results["img"][cut:-cut] if height > width else results["img"][:, cut:-cut]
    return results
