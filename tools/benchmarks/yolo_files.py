#!/usr/bin/env python
"""Time `mra-mm inspect --quick` on generated YOLO sets of several sizes, each in a new process."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from mra_mm.tables import format_table


def write_set(root: Path, images: int, classes: int = 100, per_image: int = 5) -> None:
    random = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    Image.new("RGB", (64, 48)).save(first := root / "first.jpg")
    for index in range(images):
        shutil.copy(first, root / f"images/{index}.jpg")
        rows = zip(
            random.zipf(1.5, per_image) % classes, random.uniform(0.2, 0.6, (per_image, 4)).round(6), strict=True
        )
        (root / f"labels/{index}.txt").write_text("".join(f"{c} {' '.join(map(str, box))}\n" for c, box in rows))
    (root / "data.yaml").write_text(f"train: images\nnc: {classes}\n")


def measure(images: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        write_set(Path(folder), images)
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "mra_mm", "inspect", folder, "--quick"], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("inspect failed.")
        return [f"{images:,}", f"{time.perf_counter() - start:.1f}", usage.ru_maxrss // 1000]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[20_000, 200_000])
    print(format_table(["label files", "seconds", "peak MB"], list(map(measure, parser.parse_args().images))))
