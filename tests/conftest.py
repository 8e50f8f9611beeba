import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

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
