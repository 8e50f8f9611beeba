"""`mra_mm.load`, and the model that it returns."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
from mmengine.dataset import Compose
from mmengine.device import get_device
from mmengine.registry import DefaultScope
from tqdm import tqdm

from mra_mm.arguments import PathLike
from mra_mm.engine.own_call import own_call
from mra_mm.engine.predictor import Record, Wanted
from mra_mm.engine.read_pixels import take_reading
from mra_mm.errors import UserError, as_user_errors
from mra_mm.longtail.groups import group_indices

from .inputs import Input, Single, decode, single_images
from .trained import Trained, open_trained

MIN_SCORE = 0.05


@as_user_errors()
def load(run: PathLike, *, config: PathLike | None = None, best: bool = False, device: str | None = None) -> "Model":
    """Open a trained classifier or detector.

    Args:
        run: A run's folder, an exported folder or a checkpoint.
        config: The model's config. By default the one beside the checkpoint.
        best: Take the run's best checkpoint, not its last, where its config keeps one.
        device: Such as "cpu" or "cuda:1". By default a GPU, if there is one.
    """
    with own_call():
        return Model(open_trained(run, config, best=best), device or get_device())


class Model:
    """A trained model with its preprocessing.

    Attributes:
        task: "classification" or "detection".
        classes: By label, each class's `label`, `name` and frequency `group`.
        group_names: The frequency groups, rarest first.
        module: The torch model.
        operating_point: The `temperature`, or the `thresholds` by label, that validation has chosen. It may be empty.
    """

    def __init__(self, trained: Trained, device: str) -> None:
        task, counts, self.operating_point = trained.task, trained.counts, trained.point
        self.task, self.group_names, self.module = task.name, task.group_names, trained.build().to(device)
        groups = group_indices(counts.images, task.own_limits(trained.cfg) or task.group_limits) if counts else None
        self.classes = [
            dict(label=label, name=name, group=None if groups is None else task.group_names[groups[label]])
            for label, name in enumerate(trained.names)
        ]
        with DefaultScope.overwrite_default_scope(task.scope):
            self._reading, steps = take_reading(Compose(task.image_steps(trained.cfg)).transforms)
        self._predictor = task.predictor(self.module, steps, self.classes, counts.ids if counts else None)

    @as_user_errors()
    def predict(
        self,
        images: Input | Iterable[Input],
        *,
        top: int = 5,
        min_score: float | None = None,
        calibrated: bool = False,
        bgr: bool = False,
    ) -> list[Record]:
        """Return a record for each image, as in `predictions.json`. That of an unreadable file has only its `error`.

        Args:
            images: Paths of images or folders, PIL images, or uint8 arrays (H, W, 3); one, or several.
            top: A classifier's best classes to keep.
            min_score: The lowest score of a detection that is kept. By default 0.05, or with `calibrated` none.
            calibrated: Use the `operating_point`.
            bgr: The arrays are in OpenCV's order of colours, not RGB.
        """
        wanted = self.wanted(top, min_score, calibrated)
        return [record for record, _, _ in self.results(single_images(images, self._reading), wanted, bgr)]

    def wanted(self, top: int, min_score: float | None, calibrated: bool) -> Wanted:
        check_wanted(top, min_score)
        if not calibrated:
            return Wanted(top, MIN_SCORE if min_score is None else min_score)
        if not (point := self.operating_point):
            raise UserError(
                "These weights have no thresholds or temperature, as they were never scored on validation data. "
                "Choose them with: mra-mm test RUN DATA --calibrate"
            )
        lowest = max(min_score or 0, min(point.get("thresholds", [0])))
        return Wanted(top, lowest, point.get("temperature", 1), point.get("thresholds"))

    def results(
        self, images: Iterable[Single], wanted: Wanted, bgr: bool = False
    ) -> Iterator[tuple[Record, np.ndarray | None, list[Record]]]:
        """Yield each image's record, its BGR pixels if it was read, and its classes or detections."""

        def read(image: Single) -> np.ndarray | str:
            try:
                return decode(image, bgr, self._reading)
            except UserError as error:
                return str(error)

        waiting = iter(tqdm(images, "Predicting", delay=1, leave=False))
        with ThreadPoolExecutor(4) as pool:
            while batch := list(islice(waiting, self._predictor.batch_size)):
                # Pillow reads a file on first use, which two threads must not do to one image.
                decoded = list((pool.map if all(isinstance(each, str) for each in batch) else map)(read, batch))
                found = iter(self._predictor.predict([each for each in decoded if not isinstance(each, str)], wanted))
                for image, pixels in zip(batch, decoded, strict=True):
                    name = image if isinstance(image, str) else None
                    if isinstance(pixels, str):
                        yield dict(image=name, error=pixels), None, []
                        continue
                    (height, width), records = pixels.shape[:2], next(found)
                    yield (
                        {"image": name, "width": width, "height": height, self._predictor.key: records},
                        pixels,
                        records,
                    )


def check_wanted(top: int, min_score: float | None) -> None:
    if top < 1 or not 0 <= (min_score or 0) <= 1:
        raise UserError("--top is 1 or more, and --min-score is between 0 and 1.")
