"""No command writes over its input, or unasked over a user's file. None ends in a traceback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mra_mm
from tests.classification_cases import small_config
from tests.format_cases import write
from tests.own_data_cases import write_classes, write_coco, write_image
from tests.training_cases import ROOT, run_tool


@pytest.fixture(scope="module")
def run(tmp_path_factory, folders):
    return mra_mm.train(small_config("erm", folders, tmp_path_factory.mktemp("run")))


def refused(command, file, message, *arguments):
    before = Path(file).read_bytes()
    assert message in command(*arguments, fails=True)
    assert Path(file).read_bytes() == before


@pytest.mark.parametrize("name", ["nests.train.json", "nests.held_out.json"])
def test_init_never_writes_over_its_input(command, name):
    before = write_coco(Path(name), Path(), [[1]] * 6, {1: "a"}).read_bytes()
    command("init", name, "--out", "nests.py", "--force", fails="held_out" in name)
    assert Path(name).read_bytes() == before


def test_export_never_writes_over_its_input(command, run):
    command("export", run)
    os.symlink("exported", "link")
    refused(command, "exported/model.pth", "inputs", "export", "exported", "--out", "link", "--force")
    command("export", run, "--force")


@pytest.mark.parametrize("option", ["--out", "--csv"])
def test_report_replaces_only_its_own_output(command, run, option):
    for _ in range(2):
        command("report", run, option, "own")
    refused(command, write(Path("labels.csv"), "path,label\n"), "--force", "report", run, option, "labels.csv")
    command("report", run, option, "labels.csv", "--force")
    refused(command, run / "epoch_1.pth", "inputs", "report", run, option, run / "epoch_1.pth", "--force")
    assert "cannot both be" in command("report", run, "--out", "same", "--csv", "./same", fails=True)


def test_predict_replaces_only_its_own_output(command, run):
    images = [write_image(Path(f"in/{name}.png")) for name in "ab"]
    for image in (*images, *images):
        command("predict", run, image)
    mine = write_image(Path("predictions/pictures/a.png"), seed=3)
    refused(command, mine, "--force", "predict", run, "in")
    command("predict", run, "in", "--force")
    theirs = write(Path("yolo/predictions.json"), '[{"image_id": 1}]')
    refused(command, theirs, "--force", "predict", run, "in", "--out", "yolo", "--no-pictures")
    mine.unlink()
    os.link(images[0], mine)
    refused(command, images[0], "inputs", "predict", run, "in", "--force")


def mra(*arguments, **options):
    env = {**os.environ, "PYTHONPATH": str(ROOT), **options.pop("env", {})}
    return subprocess.run(
        [sys.executable, "-m", "mra_mm", *map(str, arguments)], env=env, stderr=subprocess.PIPE, check=False, **options
    )


def test_a_closed_pipe_ends_quietly(folders):
    reader, writer = os.pipe()
    os.close(reader)
    done = mra("inspect", folders, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_accents_in_an_ascii_locale(tmp_path):
    records = write_classes(tmp_path / "images", {"crème": 3, "é": 3})
    write(tmp_path / "labels.csv", "".join(f"{path},{name}\n" for path, name in records))
    ascii_only = dict(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    for data in (tmp_path, tmp_path / "images"):
        done = mra("inspect", data, "--json", env=ascii_only, stdout=subprocess.PIPE)
        assert done.returncode == 0, done.stderr
        assert [each["name"] for each in json.loads(done.stdout)["classes"]] == ["crème", "é"]


def test_the_slurm_script_passes_its_port_on(tmp_path):
    write(tmp_path / "srun", "#!/bin/sh\necho $MASTER_PORT").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    assert run_tool("slurm_train.sh", "p", "j", "c.py", "w", PATH=path, PORT="12345").stdout == "12345\n"
