"""A data set that draws its scenes on first use."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from mmdet.registry import DATASETS

from mra_mm.publishing import publishing

from .long_tail import LongTailDetDataset
from .scene_drawing import write_scenes


@DATASETS.register_module()
class ScenesDataset(LongTailDetDataset):
    """Generated scenes in LVIS format. Each choice of the arguments has its own folder under `data_root`.

    Args:
        split: "train" or "val".
        train_images, val_images: The number of scenes in each split.
        seed: Chooses the scenes, and which classes are rare.
        imbalance: The largest class's share of the training objects over the smallest's.
        without, only: A JSON list of file names, to leave out or to keep alone.
    """

    def __init__(
        self,
        data_root: str,
        split: str,
        train_images: int = 1500,
        val_images: int = 240,
        imbalance: float = 150,
        seed: int = 0,
        without: str | None = None,
        only: str | None = None,
        **kwargs: Any,
    ) -> None:
        root = Path(data_root, f"scenes_{train_images}_{val_images}_{imbalance:g}_{seed}")
        root.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{root}.lock"):  # one rank draws, and the others wait
            if not root.exists():
                with publishing(root) as partial:
                    write_scenes(partial, train_images, val_images, imbalance, seed)
        one_file: dict[str, Any] = dict(part=None, label_column=None, group_by=None, drop_placeholders=False)
        ann_file = f"annotations/{split}.json"
        super().__init__(data_root=str(root), ann_file=ann_file, without=without, only=only, **one_file, **kwargs)
