import pytest

from mra_mm.engine import load_config
from mra_mm.own_data.machine import Machine

OFFLINE = {"model.backbone.init_cfg": None, "log_level": "ERROR"}
LAPTOP = Machine(4, 16 * 10**9)


@pytest.fixture
def init(command, monkeypatch):
    def run(data, *arguments, machine=LAPTOP, **options):
        monkeypatch.setattr(Machine, "here", lambda: machine)
        command("init", data, "--out", "my.py", "--force", *arguments)
        return load_config("my.py", OFFLINE | options)

    return run
