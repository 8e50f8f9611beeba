"""Run folders of each format must always open. Never write the files in tests/stored again."""

import json
import shutil
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import torch

import mra_mm
from tests.classification_cases import write_folders
from tests.own_data_cases import write_coco, write_image
from tests.training_cases import ROOT

STORED = ROOT / "tests/stored"


def write_data(root):
    """What the stored runs were trained on."""
    write_folders(root / "folders", [20, 6, 2])
    write_coco(root / "coco/a.json", root / "coco", [[1, 5], [1], [1]], {1: "cat", 5: "owl"})
    write_image(root / "image.png", size=(64, 48))


def logits(run):
    """The detector's are those of a fixed box: its proposals have tied scores, which each NMS orders its own way."""
    model, image = mra_mm.load(run).module, torch.arange(3 * 64 * 64).sin().view(1, 3, 64, 64)
    if not hasattr(model, "roi_head"):
        return model(image)[0].tolist()
    return model.roi_head._bbox_forward(model.extract_feat(image), torch.tensor([[0.0, 5, 8, 40, 50]]))["cls_score"][
        0
    ].tolist()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("task", "key"), [("classifier", "classes"), ("detector", "detections")])
def test_a_stored_run_opens_whole(command, task, key, version):
    """Those of format 2 were trained under another root, on a split of which only they have a copy."""
    write_data(Path())
    run = Path(shutil.copytree(STORED / f"format{version}" / task, task))
    expected = json.loads((run / "expected.txt").read_text())
    command("export", run)
    for model in (run, "exported"):
        command("predict", model, "image.png", "--min-score", 0, "--no-pictures")
        found = json.loads(Path("predictions/predictions.json").read_text())[0][key]
        assert found and all(expected["groups"][each["name"]] == each["group"] for each in found)
        assert logits(model) == pytest.approx(expected["logits"], abs=1e-3)
    command("report", run)
    (stored,) = run.glob("2*/*_groups.json")
    command("test", run)
    before, now = (json.loads(file.read_text()) for file in (stored, max(run.glob("2*/*_groups.json"))))
    assert now["metrics"].keys() == before["metrics"].keys()
    if (
        task == "classifier" or "mmdet" in packages_distributions()["mmdet"]
    ):  # the fork's NMS keeps other boxes among tied ones
        assert now["metrics"] == pytest.approx(before["metrics"], abs=0.01) and now["classes"] == before["classes"]

    longer = "train_cfg.max_epochs=2" if task == "classifier" else "train_cfg.max_iters=3"
    command("train", *run.glob("*.py"), "--resume", "--cfg-options", longer)
    old, new = map(torch.load, sorted(run.glob("*.pth")))
    assert old["meta"]["mra_mm"]["counts"] == new["meta"]["mra_mm"]["counts"]
    assert old["state_dict"].keys() == new["state_dict"].keys()
