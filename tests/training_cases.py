"""Whole training runs that take a second, in this process or through the scripts in tools/."""

import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import torch

from mra_mm.engine import load_config

ROOT = Path(__file__).resolve().parents[1]


def skip_slow_start(monkeypatch):
    """A runner spends most of a small run on formatting its config and asking compilers for their versions."""
    monkeypatch.setattr("mmengine.runner.runner.collect_env", dict)
    monkeypatch.setattr("mmengine.config.config.FormatCode", lambda text, **_: (text, True), raising=False)
    monkeypatch.setattr("yapf.yapflib.yapf_api.FormatCode", lambda text, **_: (text, True))


def detector_config(work_dir, scenes, steps=4, **options):
    """The demo detector on 40 scenes, saving after every second step."""
    small = {
        "work_dir": str(work_dir),
        "data_root": str(scenes),
        "experiment_name": uuid.uuid4().hex,
        "log_level": "ERROR",
        "train_cfg.max_iters": steps,
        "train_dataloader.batch_size": 2,
        "auto_scale_lr.enable": False,
        "param_scheduler": [dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=10)],
        "default_hooks.checkpoint.interval": 2,
        "model.test_cfg.rcnn.max_per_img": 10,
        **{f"{split}_dataloader.dataset": dict(train_images=40, val_images=21) for split in ("train", "val", "test")},
    }
    return load_config("mra_mm::demo/mask_rcnn_mra.py", small | options)


def write_config(cfg, path):
    cfg.dump(path.with_suffix(".py"))
    return str(path.with_suffix(".py"))


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def _tool(script, arguments, variables):
    env = {**os.environ, "PYTHON": sys.executable, "PORT": str(free_port()), "OMP_NUM_THREADS": "1", **variables}
    interpreter = "bash" if script.endswith(".sh") else sys.executable
    return dict(args=[interpreter, ROOT / "tools" / script, *map(str, arguments)], env=env, text=True)


def run_tool(script, *arguments, **variables):
    """Run a script of tools/ with this interpreter, on a free port."""
    return subprocess.run(**_tool(script, arguments, variables), capture_output=True, timeout=400, check=False)


def start_tool(script, *arguments, log, **variables):
    """The same in the background, with its output in a file."""
    with open(log, "w") as stream:
        return subprocess.Popen(**_tool(script, arguments, variables), stdout=stream, stderr=stream)


def wait_until(condition, process):
    """Return whether the condition came true before the process ended."""
    deadline = time.time() + 300
    while not (met := condition()) and process.poll() is None and time.time() < deadline:
        time.sleep(0.01)
    return bool(met)


def assert_same_checkpoints(first, second):
    weights = [torch.load(path, "cpu")["state_dict"] for path in (first, second)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
