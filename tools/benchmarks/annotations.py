"""Opening a training file of LVIS v1's size: LongTailDetDataset beside mmdet's LVISV1Dataset."""

import argparse
import multiprocessing
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from generated_lvis import GeneratedLvis
from harness import Cost, in_new_process, report

import mra_mm.detection  # noqa: F401

from mmdet.registry import DATASETS  # isort: skip


def build(kind: str, root: str) -> Any:
    options = dict(ann_file="train.json", data_prefix=dict(img=""), filter_cfg=dict(filter_empty_gt=True))
    return DATASETS.build(dict(type=kind, data_root=root, **options))


def seconds_to_open(kind: str, root: str) -> float:
    start = time.perf_counter()
    build(kind, root)
    return time.perf_counter() - start


def own_megabytes() -> float:
    """Resident memory that is not a mapped file's, which other processes would share."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) * 1024 / 1e6


def read_all(dataset: Any, growth: Any) -> None:
    before = own_megabytes()
    for index in range(len(dataset)):
        list(dataset.get_data_info(index)["instances"])
    growth.value = own_megabytes() - before


def memory_growth(root: str) -> tuple[float, float]:
    """Return what opening adds to a rank, and what reading every record adds to a forked worker."""
    before, context = own_megabytes(), multiprocessing.get_context("fork")
    dataset, growth = build("LongTailDetDataset", root), context.Value("d", float("nan"))
    opened = own_megabytes() - before
    worker = context.Process(target=read_all, args=(dataset, growth))
    worker.start()
    worker.join()
    return opened, growth.value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_170)
    parser.add_argument("--classes", type=int, default=1203)
    parser.add_argument("--per-image", type=float, default=12.7, help="mean number of instances")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        os.environ["MRA_MM_CACHE"] = f"{root}/cache"
        data, path = GeneratedLvis(args.images, args.classes, args.per_image), Path(root, "train.json")
        data.write(path)
        Path(root, "train2017").mkdir()
        for index in range(args.images):  # ours checks that they exist
            Path(root, f"train2017/{index + 1:012d}.jpg").touch()
        print(f"{args.images} images, {sum(map(len, data.labels))} polygons, {path.stat().st_size / 1e6:.0f} MB")
        kinds = ("LongTailDetDataset", "LVISV1Dataset", "LongTailDetDataset")
        first, stock, later = (Cost(*in_new_process(seconds_to_open, kind, root)) for kind in kinds)
        report([("first start", stock, first), ("later starts", stock, later)])
        (opened, read), _ = in_new_process(memory_growth, root)
        print(f"Ours, memory that is not shared: {opened:+.0f} MB a rank, {read:+.0f} MB a worker after all records.")


if __name__ == "__main__":
    main()
