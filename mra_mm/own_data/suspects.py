"""`mra_mm.suspects`: likely wrong labels.

A trained model has learnt its training labels by heart. So each sample is judged by a frozen backbone's features, and
by class means of which it is no part.
"""

import csv
import os
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from mra_mm.arguments import Echo, PathLike, optional_path, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.crops import annotated_image, thumbnail
from mra_mm.formats.data_set import choose_part
from mra_mm.formats.roles import ROLES
from mra_mm.formats.split import Split, read_split
from mra_mm.outputs import check_outputs, starts_with
from mra_mm.publishing import publish_text, publishing
from mra_mm.report.class_table import as_text

from . import networks
from .pixel_survey import choose_reading, sample_of

Record = dict[str, Any]
COLUMNS = ("image", "box", "label", "looks_like", "margin")
TITLE = "<title>mra_mm suspects</title>"
BATCH, MOST_SHOWN, SIZES = 16, 1000, range(28, 1025)


@as_user_errors()
def suspects(
    data: PathLike,
    out: PathLike = "suspects",
    *,
    part: str | None = None,
    images: PathLike | None = None,
    format: str | None = None,
    label_column: str | None = None,
    backbone: str | None = None,
    size: int = 112,
    top: int = 100,
    force: bool = False,
    echo: Echo = silent,
) -> list[Record]:
    """Write `out/suspects.csv` and `out/suspects.html`, and return the suspects, likeliest first.

    Each has its `image`, its `box` or None, its `label`, the class that it `looks_like`, and the `margin` by which its
    cosine to that class exceeds that to its own. The data's arguments are `inspect`'s.

    Args:
        part: "train", "val" or "test". By default the first of those that the data has.
        backbone: A timm model, as for `init`.
        size: The side in pixels at which each image or box is seen. A larger one is slower, and shows finer details.
        top: The most suspects to keep.
    """
    if top < 1 or size not in SIZES:
        raise UserError(f"--top is 1 or more, and --size from {SIZES[0]} to {SIZES[-1]}.")
    table, page = Path(out, "suspects.csv"), Path(out, "suspects.html")
    check_outputs([table, page], [Path(data)], force, _is_own)
    split = read_split(choose_part(Path(data), (part,) if part else ROLES, format, label_column), optional_path(images))
    if (np.bincount(split.labels) > 0).sum() < 2:
        raise UserError(f"{split.source} has fewer than two classes, so no label can be another's.")
    cuts = _Cuts(split)
    margins, others = _judge(
        _features(cuts, backbone or networks.DEFAULT_BACKBONE, size), cuts.labels, len(split.names)
    )
    chosen = [index for index in np.argsort(-margins, kind="stable")[:top].tolist() if margins[index] > 0]
    found = [
        cuts.record(index) | dict(looks_like=split.names[others[index]], margin=round(float(margins[index]), 3))
        for index in chosen
    ]
    with (
        publishing(table) as partial,
        partial.open("w", encoding="utf-8-sig", newline="", errors="backslashreplace") as stream,
    ):
        rows = ([as_text(each) if isinstance(each, str) else each for each in record.values()] for record in found)
        csv.writer(stream).writerows([COLUMNS, *rows])
    publish_text(
        page,
        _page(found, [thumbnail(cuts.image(cuts.owners[index]), cuts.box(index)) for index in chosen[:MOST_SHOWN]]),
    )
    echo(
        f"{(margins > 0).sum():,} of {len(margins):,} samples look more like another class. "
        f"The first {len(found):,} are in {table} and {page}."
    )
    return found


def _is_own(file: Path) -> bool:
    return starts_with(file, "<!doctype html>", TITLE) or starts_with(file, ",".join(COLUMNS) + "\r\n")


class _Cuts:
    """A set's samples: whole images, or the boxes that train."""

    def __init__(self, split: Split) -> None:
        self.split, self.owners, self.labels, self.boxes = split, split.owners, split.labels, None
        if (own := split.annotations) is not None:
            owners, rows = np.repeat(np.arange(len(split.files)), np.diff(own.bounds)), np.arange(len(own.labels))
            kept = own.usable_boxes(rows, owners) & ~own.crowd & ~own.ignore
            self.owners, self.labels, self.boxes = owners[kept], own.labels[kept], own.boxes[kept]
        sample = sample_of(self.owners, self.labels, np.arange(len(split.files)))
        reading = choose_reading([split.paths[image] for image in sample])
        self.image = lru_cache(1)(
            lambda image: annotated_image(split.paths[image], reading, own.size(image) if own else None)
        )

    def box(self, index: int) -> list[float] | None:
        return None if self.boxes is None else self.boxes[index].round(2).tolist()

    def record(self, index: int) -> Record:
        return dict(
            image=self.split.paths[self.owners[index]], box=self.box(index), label=self.split.names[self.labels[index]]
        )

    def squares(self, size: int) -> Iterator[np.ndarray]:
        for index in tqdm(range(len(self.labels)), "Computing features", delay=2, leave=False):
            image = self.image(self.owners[index])
            x, y, width, height = self.box(index) or (0, 0, *image.size)
            corners = np.clip([x, y, x + width, y + height], 0, image.size * 2).tolist()
            yield np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, tuple(corners)))


def _features(cuts: _Cuts, backbone: str, size: int) -> Any:
    import torch
    from mmengine.device import get_device

    from mra_mm.backbones import TimmBackbone
    from mra_mm.backbones.sources import find_source
    from mra_mm.compat.precision import mixed_precision
    from mra_mm.engine.own_call import own_call

    with own_call():
        source, device = find_source(backbone), get_device()
        first = dict(type="Pretrained", checkpoint=source.checkpoint and os.fspath(source.checkpoint))
        size = min(
            networks.find_network(backbone).sizes if size <= networks.LARGEST else [size],
            key=lambda each: abs(each - size),
        )
        model = TimmBackbone(source.model_name, source.model_args, size, init_cfg=first)
        model.init_weights()
    squares, parts, model = cuts.squares(size), [], model.eval().to(device)
    while batch := list(islice(squares, BATCH)):
        pixels = torch.from_numpy((np.stack(batch) - source.mean) / source.std).permute(0, 3, 1, 2)
        with torch.no_grad(), mixed_precision(device, "bf16", "bf16"):
            parts.append(model(pixels.to(device, torch.float32))[0].float().cpu())
    return torch.cat(parts)


def _judge(features: Any, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's margin and the other class that it is most like. One that is alone in its class has -1."""
    import torch

    from mra_mm.functional.class_means import left_out_cosines

    own = torch.tensor(labels, dtype=torch.int64)[:, None]
    cosines = left_out_cosines(torch.nn.functional.normalize(features), own[:, 0], classes)
    best, others = cosines.nan_to_num(-2).scatter(1, own, -2).max(1)
    return (best - cosines.gather(1, own)[:, 0]).nan_to_num(-1).numpy(), others.numpy()


def _page(found: list[Record], pictures: list[str]) -> str:
    figures = (
        f'<figure><img src="{picture}" alt=""><figcaption><b>{escape(each["label"])}</b> looks like '
        f"{escape(each['looks_like'])}<br>{escape(os.path.basename(each['image']))}</figcaption></figure>"
        for each, picture in zip(found, pictures, strict=False)
    )
    style = (files("mra_mm.report") / "assets/page.css").read_text("utf-8")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
{TITLE}
<style>{style}</style>
<main><h1>Likely wrong labels</h1><p>The likeliest comes first, with its label in bold.</p>
<div class="pictures">{"".join(figures)}</div></main>
</html>
""".encode(errors="backslashreplace").decode()
