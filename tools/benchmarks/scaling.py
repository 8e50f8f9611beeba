"""Our Mask R-CNN R50 alone, on inputs that it was not tuned to. Stock would need 11 GB for 12,000 classes' masks."""

import argparse
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from detection import loader, predict_all, training_step
from detectors import build, read_config, write_lvis
from harness import describe, time_once
from mmengine.logging import MMLogger
from mmengine.runner import Runner

from mra_mm.tables import format_table

# Classes, objects an image, and the factor by which the image file is enlarged.
CASES = [(1203, 12, 1), (20, 12, 1), (12_000, 12, 1), (1203, 500, 1), (1203, 12, 6)]


def seconds(photos: Path | None, device: str, classes: int, objects: int, enlarge: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        args = argparse.Namespace(root=Path(folder), device=device, workers=0, batch=1, amp=False)
        write_lvis(args.root, photos, 1, classes, objects, enlarge)
        cfg = read_config("mask_rcnn_r50", classes)
        model, batches = build(cfg.model, device).eval(), list(Runner.build_dataloader(loader(cfg, args)))
        works = (lambda: predict_all(model, batches)), training_step(args, "mask_rcnn_r50_mra", classes)
        return [f"{time_once(work, device).seconds:.1f}" for work in works]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photographs (default: generated images)")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    args = parser.parse_args()
    with redirect_stdout(sys.stderr):
        MMLogger.get_instance("benchmark", log_level="ERROR")
        rows = [[*case, *seconds(args.photos, args.device, *case)] for case in CASES]
    print(describe(args.device))
    print(format_table(["classes", "objects", "enlarged", "predict s", "MRA step s"], rows))


if __name__ == "__main__":
    main()
