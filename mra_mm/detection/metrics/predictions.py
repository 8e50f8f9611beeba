"""One image's predictions, checked and in the form that scoring and results files take."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from hotcoco import mask as rle_ops

from mra_mm.errors import UserError

_MAX_PIXELS_AT_ONCE = 2**26


class Predictions:
    """Wraps ``pred_instances``, whose masks are a bool tensor (N, H, W) or a list of compressed RLE dicts."""

    def __init__(self, instances: Mapping[str, Any], image_id: int, size: tuple[int, int], num_labels: int) -> None:
        self._instances, self._where, self._size = instances, f"The model's output for image id {image_id}", size
        self._encoded: dict[int, dict[str, Any]] = {}
        self.labels: np.ndarray = torch.as_tensor(instances["labels"]).cpu().long().numpy()
        if len(self.labels) and not 0 <= self.labels.min() <= self.labels.max() < num_labels:
            raise UserError(
                f"{self._where} has labels from {self.labels.min()} to {self.labels.max()}, but the data have "
                f"{num_labels} classes. Check num_classes and the checkpoint."
            )

    def scores(self, iou_type: str) -> np.ndarray:
        """Return (N,) scores. Some detectors have separate ones for masks."""
        return self._finite("mask_scores" if iou_type == "segm" and "mask_scores" in self._instances else "scores")

    def everything(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the labels and scores from before the model dropped what is not scored, if it did."""
        if "all_labels" not in self._instances:
            return None
        return self._instances["all_labels"].cpu().numpy(), self._finite("all_scores")

    def shapes(self, iou_type: str, chosen: np.ndarray) -> Any:
        """Return the chosen detections' boxes (K, 4) as x, y, width, height, or their RLE masks."""
        if iou_type == "segm":
            return self._masks(chosen.tolist())
        return self._boxes("bboxes")[chosen]

    def every_box(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Return the labels, scores and boxes of all detections, scored or not, if the model gives boxes."""
        if everything := self.everything():
            return *everything, self._boxes("all_bboxes")
        return (self.labels, self.scores("bbox"), self._boxes("bboxes")) if "bboxes" in self._instances else None

    def proposals(self) -> np.ndarray | None:
        return self._boxes("proposals") if "proposals" in self._instances else None

    def _boxes(self, key: str) -> np.ndarray:
        corners = self._finite(key).reshape(-1, 4)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])

    def _finite(self, key: str) -> np.ndarray:
        values = torch.as_tensor(self._instances[key]).detach().cpu().double().numpy()
        if not np.isfinite(values).all():
            raise UserError(f"{self._where} has NaN or infinite {key}. Its training diverged or fp16 overflowed.")
        return values

    def _masks(self, chosen: list[int]) -> list[dict[str, Any]]:
        if not chosen:
            return []
        if "masks" not in self._instances:
            raise UserError(f"{self._where} has no masks. Set the evaluator's metric to 'bbox'.")
        masks = self._instances["masks"]
        encoded = [masks[i] for i in chosen] if isinstance(masks, list) else self._encode(masks, chosen)
        if wrong := {tuple(mask["size"]) for mask in encoded} - {self._size}:
            raise UserError(
                f"{self._where} has masks of height and width {wrong.pop()}, but its record says {self._size}. "
                "Use the images that were annotated, and let the model rescale its output."
            )
        return encoded

    def _encode(self, masks: Any, chosen: list[int]) -> list[dict[str, Any]]:
        missing = [index for index in chosen if index not in self._encoded]
        self._encoded.update(zip(missing, encode_masks(torch.as_tensor(masks), missing), strict=True))
        return [self._encoded[index] for index in chosen]


def encode_masks(masks: torch.Tensor, chosen: list[int]) -> Iterator[dict[str, Any]]:
    """Yield the RLEs of some of the masks (N, H, W).

    RLE runs down the columns, and nearly all the cost of encoding is the change to column-major order.
    """
    if masks.is_cpu:
        canvas, arrays = np.zeros((masks.size(1), masks.size(2)), bool, order="F"), masks.numpy()
        for index in chosen:
            extent = _extent(arrays[index])
            canvas[extent] = arrays[index][extent]
            yield rle_ops.encode(canvas)
            canvas[extent] = False
        return
    step = max(1, _MAX_PIXELS_AT_ONCE // masks[0].numel())
    for start in range(0, len(chosen), step):
        for transposed in masks[chosen[start : start + step]].bool().mT.contiguous().cpu().numpy():
            yield rle_ops.encode(transposed.T)


def _extent(mask: np.ndarray) -> tuple[slice, slice]:
    rows = _span(mask.any(axis=1))
    return rows, _span(mask[rows].any(axis=0))


def _span(flags: Any) -> slice:
    (places,) = flags.nonzero()
    return slice(places[0], places[-1] + 1) if len(places) else slice(0, 0)
