"""Swap some of the labels in class folders, and count how many of `mra-mm suspects`' first ones were swapped."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import mra_mm
from mra_mm.formats.class_folders import read_class_folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path)
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--top", type=int, default=50)
    args, random = parser.parse_args(), np.random.default_rng(0)
    data = read_class_folders(args.folders)
    names = np.array(data.names)
    for index in random.choice(len(names), round(args.share * len(names)), replace=False):
        names[index] = random.choice([each for each in data.names if each != data.names[index]])
    with tempfile.TemporaryDirectory() as folder:
        rows = (f"{file},{name}\n" for file, name in zip(data.files, names, strict=True))
        Path(folder, "labels.csv").write_text("image,label\n" + "".join(rows))
        found = mra_mm.suspects(Path(folder, "labels.csv"), folder, images=args.folders, top=args.top)
    swapped = sum(each["label"] != Path(each["image"]).parent.name for each in found)
    print(f"{swapped} of the first {len(found)} suspects are among the {(names != data.names).sum()} swapped labels.")


if __name__ == "__main__":
    main()
