"""Writing all ranks' detections to one results file, in bounded memory."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from mmengine.dist import gather_object, is_main_process

from mra_mm.formats.ids import Id
from mra_mm.publishing import publishing

_IMAGES_PER_MESSAGE = 200


class ResultsWriter:
    """Spools a rank's detections to disk, because LVIS val's masks come to gigabytes. Ranks need no shared disk."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._spool = tempfile.TemporaryFile(dir=self.path.parent)  # noqa: SIM115 - closed by finish()

    def add(self, image: int, image_id: Id, category_ids: list[Id], scores: np.ndarray, shapes: Any) -> None:
        """Note one image's detections, with either boxes (N, 4) or RLE masks.

        A mask's record has no box, because the server would take the box's area for the mask's.
        """
        if isinstance(shapes, np.ndarray):
            key, shapes = "bbox", shapes.tolist()
        else:
            key, shapes = "segmentation", [_as_text(mask) for mask in shapes]
        records = [
            {"image_id": image_id, "category_id": category_id, "score": score, key: shape}
            for category_id, score, shape in zip(category_ids, scores.tolist(), shapes, strict=True)
        ]
        self._spool.write(b"%d %b\n" % (image, msgspec.json.encode(records)[1:-1]))

    def finish(self, max_images: int) -> None:
        """Write the file on the main rank. All ranks call this, with the most images that any of them has added."""
        with self._spool:
            self._spool.seek(0)
            parts = self._gather(max_images)
            if not is_main_process():
                list(parts)
                return
            with publishing(self.path) as partial, partial.open("wb") as file:
                file.write(b"[")
                for index, part in enumerate(parts):
                    file.write(b",\n" + part if index else part)
                file.write(b"]\n")

    def _gather(self, max_images: int) -> Iterator[bytes]:
        """Yield, on the main rank, the records of each image that has any, once."""
        seen = set()
        for _ in range(0, max_images, _IMAGES_PER_MESSAGE):
            for lines in gather_object(list(islice(self._spool, _IMAGES_PER_MESSAGE))) or ():
                for line in lines:
                    image_id, _, records = line[:-1].partition(b" ")
                    if image_id not in seen and records:
                        yield records
                    seen.add(image_id)


def _as_text(mask: dict[str, Any]) -> dict[str, Any]:
    counts = mask["counts"]
    return {"size": list(map(int, mask["size"])), "counts": counts.decode() if isinstance(counts, bytes) else counts}
