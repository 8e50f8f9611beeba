import json
import subprocess
import sys

import pytest

from mra_mm.cli import main
from tests.scoring_cases import KEYS, close, random_detections, random_file, reference, tiny_file, write_json


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_prints_lvis_apis_values_without_torch(tmp_path, iou_type):
    file = random_file(4)
    for category in file["categories"]:
        category["frequency"] = category["frequency"].replace("r", "c")
    detections = random_detections(file, 0, per_image=20)
    paths = write_json(tmp_path / "truth.json", file), write_json(tmp_path / "found.json", detections)
    code = "import sys; from mra_mm.cli import main; main(); assert not {'torch', 'mmengine'} & set(sys.modules)"
    command = [sys.executable, "-c", code, "evaluate", *paths, "--iou-type", iou_type, "--json"]
    printed = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert tuple(printed) == KEYS and printed["APr"] is None
    assert printed == close(reference(file, detections, iou_type)[0])


@pytest.fixture
def coco_paths(tmp_path):
    found = [tiny_file()["annotations"][0] | {"score": 1}]  # the cat
    return [write_json(tmp_path / "truth.json", tiny_file()), write_json(tmp_path / "found.json", found)]


def test_coco_groups_come_from_a_training_file(tmp_path, coco_paths, capsys):
    assert main(["evaluate", *coco_paths, "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["APr"] is None and "--train-annotations" in output.err
    train = tiny_file()
    train["annotations"].append(train["annotations"][0] | {"id": 5, "image_id": 9})
    options = ["--train-annotations", write_json(tmp_path / "train.json", train), "--group-thresholds", "1", "2"]
    assert main(["evaluate", *coco_paths, *options, "--json", "--per-class"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [printed[key] for key in ("APr", "APc", "APf")] == close([0, 1, None])
    assert printed["classes"][2] == {"id": 7, "name": "cat", "group": "common", "segm_AP": close(1)}


def test_tables(coco_paths, capsys):
    assert main(["evaluate", *coco_paths, "--per-class"]) == 0
    rows = [line.replace("|", " ").split() for line in capsys.readouterr().out.splitlines()]
    assert ["cat", "7", "-", "100.0"] in rows
    assert rows[-3][:3] == ["segm", "33.3", "-"]


@pytest.mark.parametrize("text", ["", "[{]"])
def test_a_broken_results_file_is_one_message(tmp_path, coco_paths, capsys, text):
    (tmp_path / "found.json").write_text(text)
    assert main(["evaluate", *coco_paths]) == 1
    output = capsys.readouterr()
    assert not output.out and output.err.count("\n") == 1 and "found.json is not valid JSON" in output.err
