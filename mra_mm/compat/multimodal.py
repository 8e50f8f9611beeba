"""mmpretrain's multimodal models subclass names that transformers 5 removed, which breaks importing any model."""

from importlib import import_module, metadata
from importlib.util import find_spec


def skip_broken_multimodal_models() -> None:
    if find_spec("mmpretrain") and find_spec("transformers") and _major_version("transformers") >= 5:
        import_module("mmpretrain.utils.dependency").WITH_MULTIMODAL = False  # type: ignore[attr-defined]


def _major_version(package: str) -> int:
    return int(metadata.version(package).partition(".")[0])
