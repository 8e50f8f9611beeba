import re
from pathlib import Path

from setuptools import find_namespace_packages, setup

# The two stacks share their import names, so each is an extra and a bare install overwrites neither.
STACKS = {
    # mmengine resolves `mmdet::` configs with pkg_resources, which setuptools 81 dropped.
    "openmmlab": ["mmengine==0.10.7", "mmcv-lite==2.1.0", "mmdet==3.3.0", "mmpretrain==1.2.0", "setuptools<81"],
    "onedl": ["onedl-mmengine==0.10.12", "onedl-mmcv==2.3.6", "onedl-mmdetection==3.5.1", "onedl-mmpretrain==1.3.6"],
}

setup(
    name="mra_mm",
    version=re.search(r'__version__ = "(.+)"', Path("mra_mm/__init__.py").read_text())[1],
    description="Long-tailed detection and classification for mmdetection and mmpretrain",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[
        *find_namespace_packages(include=["mra_mm", "mra_mm.*"], exclude=["*.__pycache__"]),
        "mra_mm.configs",
        *(f"mra_mm.configs.{name}" for name in find_namespace_packages("configs", exclude=["*__pycache__"])),
    ],
    package_dir={"mra_mm": "mra_mm", "mra_mm.configs": "configs"},
    package_data={"mra_mm.configs": ["model-index.yml"], "mra_mm.report.assets": ["*.css", "*.js"]},
    install_requires=[
        "filelock",
        "hotcoco>=1.3,<2",
        "huggingface_hub",
        "msgspec",
        "numpy",
        "pillow>=11.3",
        "pycocotools",
        "pyyaml",
        "rich",
        "safetensors",
        "scikit-learn",
        "scipy",
        "timm>=1.0.20",
        "torch>=2.11",
        "torchvision",
        "tqdm",
    ],
    extras_require={
        **STACKS,
        "dev": [
            "hypothesis",
            "lvis",
            "mypy",
            "pillow-heif",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "tensorboard",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["mra-mm = mra_mm.cli:main"]},
)
