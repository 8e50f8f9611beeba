"""Thresholds and temperatures: where they are chosen, where they are kept, and what uses them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import mra_mm
from mra_mm.engine.samples_hook import role_of
from tests.own_data_cases import write_classes, write_squares


@pytest.mark.parametrize(
    ("dataset", "role"),
    [
        (dict(ann_file="a/instances_val2017.json"), "val"),
        (dict(ann_file="test/tune.json", only="list.json"), "val"),
        (dict(ann_file="data/tune.json"), "val"),
        (dict(ann_file="data/test/_annotations.coco.json"), "test"),
        (dict(dataset=dict(type="CIFARLT", split="test")), "test"),
        (dict(source="labels.csv", part="test"), "test"),
        (dict(source="photos/TrainSet"), "train"),
    ],
)
def test_a_data_sets_role_is_told_from_its_config(dataset, role):
    assert role_of(dataset) == role


def test_a_temperature_is_never_fitted_on_a_test_part(command):
    for seed, part in enumerate(("d/train", "d/test", "more")):
        write_classes(Path(part), dict(a=6, b=3), seed)
    run = mra_mm.train(mra_mm.init("d"), options={"train_cfg.max_epochs": 1})
    assert "--calibrate" in command("predict", run, "more", "--calibrated", fails=True)
    assert "a test part" in command("test", run, "--calibrate", fails=True)
    found = json.loads(command("test", run, "more", "--calibrate", "--intervals", "--json"))
    low, high = found["intervals"]["shots/mean_class"]
    assert low < found["shots/mean_class"] < high and found["support"]["shots/top1"] == dict(classes=2, samples=9)
    assert found["errors"]["all"]["wrong_class"] == round(9 * (1 - found["shots/top1"] / 100))
    temperature, model = found["operating_point"]["temperature"], mra_mm.load(mra_mm.export(run))
    raw, warm = (
        [each["score"] for each in model.predict("more/a/0.png", calibrated=on)[0]["classes"]] for on in (False, True)
    )
    assert temperature > 1 and np.log(warm[0] / warm[1]) == pytest.approx(
        np.log(raw[0] / raw[1]) / temperature, rel=1e-3
    )


def test_validation_chooses_the_thresholds_that_predict_and_test_use(command, monkeypatch):
    options = {"train_cfg.max_iters": 40, "param_scheduler": [], "model.test_cfg.rpn.max_per_img": 20}
    run = mra_mm.train(mra_mm.init(write_squares("d", red=12, blue=3)), options=options)
    thresholds, images, drawn = mra_mm.load(run).operating_point["thresholds"], [f"d/val{i}.png" for i in range(4)], []
    monkeypatch.setattr(
        "mra_mm.deploy.predict.draw", lambda pixels, found, _: drawn.append(found) or Image.new("L", (1, 1))
    )
    every = [each["detections"] for each in mra_mm.predict(run, images)]
    sure = [each["detections"] for each in mra_mm.load(mra_mm.export(run)).predict(images, calibrated=True)]
    assert (
        sure
        == drawn
        == [[each for each in own if each["score"] >= thresholds[each["label"]]] for own in every]
        != every
    )

    found = mra_mm.test(run, errors=True)
    assert found["operating_point"]["all"]["f1"] > mra_mm.test(run, threshold=0.05)["operating_point"]["all"]["f1"]
    assert found["proposal_recall"]["all"] == 1 and [each["threshold"] for each in found["class_errors"]] == thresholds
    mra_mm.test("exported", "d/val.json", calibrate=True)
    assert mra_mm.load("exported").operating_point["data"].endswith("val.json")
    torch.save(torch.load("exported/model.pth") | dict(other="weights"), "exported/model.pth")
    assert not mra_mm.load("exported").operating_point["data"].endswith("val.json")
    shutil.move(run, "moved")
    assert mra_mm.load("moved").operating_point["thresholds"] == thresholds
