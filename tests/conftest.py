import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from mmengine.registry import DefaultScope

from tests.own_data_cases import command  # noqa: F401
from tests.training_cases import skip_slow_start

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data that MRA_MM_DATA names. Tests that use it are skipped without one."""
    if not os.environ.get("MRA_MM_DATA"):
        pytest.skip("set MRA_MM_DATA to a folder of real data")
    return Path(os.environ["MRA_MM_DATA"])


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    skip_slow_start(monkeypatch)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    from tests.classification_cases import write_folders

    return write_folders(tmp_path_factory.mktemp("folders"), [20, 6, 2])


@pytest.fixture
def exact_gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder in which `tests.training_cases.detector_config` keeps its generated scenes."""
    return tmp_path_factory.mktemp("scenes")


@pytest.fixture(autouse=True)
def no_default_scope():
    """mmengine's default scope is global, so a test would otherwise inherit that of whichever ran before it."""
    DefaultScope._instance_dict.clear()


@pytest.fixture(autouse=True)
def features_folder(monkeypatch, tmp_path_factory):
    """No test fills the cache of whoever runs it."""
    monkeypatch.setenv("MRA_MM_CACHE", str(root := tmp_path_factory.getbasetemp() / "cache"))
    return root / "features"


@pytest.fixture(scope="session")
def vit_folder(tmp_path_factory):
    from tests.timm_cases import write_backbone

    return write_backbone(tmp_path_factory.mktemp("backbones") / "vit")


@pytest.fixture(autouse=True)
def quick_init(monkeypatch, vit_folder):
    """`init` takes a tiny backbone that needs no download, and made-up times."""
    from mra_mm.own_data.machine import Seconds

    monkeypatch.setattr("mra_mm.own_data.networks.DEFAULT_BACKBONE", str(vit_folder))
    monkeypatch.setattr("mra_mm.own_data.timing.LONG_ENOUGH", 0)
    monkeypatch.setattr("mra_mm.own_data.timing.time_classifier", lambda *_: Seconds(5, 0.1, 0.1, 0.002, 0.001))
    monkeypatch.setattr("mra_mm.own_data.timing.time_detector", lambda text: (10, 0.7))
    monkeypatch.setattr("mra_mm.own_data.timing.time_tokens", lambda *_: Seconds(5, 0.1, 0.1, 0.02, 0.005))
