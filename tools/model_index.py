#!/usr/bin/env python
"""Write configs/model-index.yml, the list of configs in OpenMMLab's format. Run it after adding a config."""

from pathlib import Path

import yaml

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
TRAINING_DATA = {
    "cifar_lt": "CIFAR-10-LT or CIFAR-100-LT",
    "coco_format": "Any set in COCO format",
    "demo": "Generated scenes or scikit-learn's digits",
    "imagenet_lt": "ImageNet-LT",
    "inat18": "iNaturalist 2018",
    "lvis": "LVIS",
    "own_data": "Class folders, a list or a CSV file",
    "places_lt": "Places-LT",
}


def index_text() -> str:
    files = [file.relative_to(CONFIGS) for file in sorted(CONFIGS.glob("[!_]*/*.py"))]
    folders = dict.fromkeys(file.parent.name for file in files)
    index = dict(
        Collections=[dict(Name=name, Metadata={"Training Data": TRAINING_DATA[name]}) for name in folders],
        Models=[
            {"Name": f"{file.parent}_{file.stem}", "In Collection": file.parent.name, "Config": file.as_posix()}
            for file in files
        ],
    )
    return "# Written by tools/model_index.py. No weights are published.\n" + yaml.safe_dump(index, sort_keys=False)


if __name__ == "__main__":
    (CONFIGS / "model-index.yml").write_text(index_text())
