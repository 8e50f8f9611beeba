"""Run folders of each format must always open. Never write the files in tests/stored again."""

import json
import shutil
from importlib.metadata import packages_distributions
from itertools import product
from pathlib import Path

import pytest
import torch

import mra_mm
from mra_mm.report.kept_samples import kept_samples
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
    if hasattr(head := model.roi_head, "token_features"):
        x, box = model.extract_feat(image), torch.tensor([[0.0, 5, 8, 40, 50]])
        moves = head.bbox_head(head.box_features(x, box))[1]
        return [*head.bbox_head.fc_cls(head.token_features(x[-1], box))[0].tolist(), *moves[0].tolist()]
    return model.roi_head._bbox_forward(model.extract_feat(image), torch.tensor([[0.0, 5, 8, 40, 50]]))["cls_score"][
        0
    ].tolist()


@pytest.mark.parametrize(("version", "task"), [*product((1, 2), ("classifier", "detector")), (2, "token_detector")])
def test_a_stored_run_opens_whole(command, task, version):
    """Those of format 2 were trained under another root, on a split of which only they have a copy."""
    write_data(Path())
    run = Path(shutil.copytree(STORED / f"format{version}" / task, task))
    expected = json.loads((run / "expected.txt").read_text())
    command("export", run)
    for model in (run, "exported"):
        command("predict", model, "image.png", "--min-score", 0, "--no-pictures")
        found = json.loads(Path("predictions/predictions.json").read_text())[0][
            "classes" if task == "classifier" else "detections"
        ]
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

    longer = (
        "train_cfg.max_epochs=2" if task == "classifier" else f"train_cfg.max_iters={3 if task == 'detector' else 81}"
    )
    command("train", *run.glob("*.py"), "--resume", "--cfg-options", longer)
    old, new = map(torch.load, sorted(run.glob("*.pth")))
    assert old["meta"]["mra_mm"]["counts"] == new["meta"]["mra_mm"]["counts"]
    assert old["state_dict"].keys() == new["state_dict"].keys()


def test_stored_samples_and_thresholds_open():
    run = STORED / "format2/token_detector"
    (kept,) = kept_samples(run, best=False)
    scores = json.loads(next(run.glob("2*/lvis_groups.json")).read_text())["metrics"]
    assert {key: each.mean for key, each in kept.samples.measures(False).items()} == pytest.approx(scores)
    assert scores["bbox_AP50"] > 0 and len(mra_mm.load(run).operating_point["thresholds"]) == 2
