"""The pipeline step that says how a set's transparent or deep images become bytes."""

from collections.abc import Iterable, Sequence
from typing import Any

from mmengine.registry import TRANSFORMS

from mra_mm.errors import UserError
from mra_mm.formats.images import AS_THE_STACK, Reading, read_image


@TRANSFORMS.register_module()
class ReadPixels:
    """Goes after the loading step, which drops alpha and the low byte of 16 bits. `init` adds it where that matters.

    Our data sets and `predict` fold it into their own loading. Anywhere else it reads the file again.

    Args:
        background: The grey level, from 0 to 255, that shows through transparent pixels.
        value_range: The values that become 0 and 255, in every image that has more than 8 bits.
    """

    def __init__(self, background: int | None = None, value_range: Sequence[float] | None = None) -> None:
        if value_range is not None and (len(value_range) != 2 or not value_range[0] < value_range[1]):
            raise UserError(f"ReadPixels' value_range is a low and a higher value, not {value_range}.")
        if background is not None and not 0 <= background <= 255:
            raise UserError(f"ReadPixels' background is a grey level from 0 to 255, not {background}.")
        self.reading = Reading(background, None if value_range is None else (value_range[0], value_range[1]))

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if not results.get("img_path"):
            raise UserError(
                "This model needs an image's transparency or all its bits, which this caller has already dropped. "
                "Predict with mra_mm.load() or mra-mm predict."
            )
        image = read_image(results["img_path"], self.reading)
        return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}


def take_reading(steps: Iterable[Any]) -> tuple[Reading, list[Any]]:
    """Return how a built pipeline reads its images, and its other steps."""
    steps = list(steps)
    reading = next((step.reading for step in steps if isinstance(step, ReadPixels)), AS_THE_STACK)
    return reading, [step for step in steps if not isinstance(step, ReadPixels)]
