import csv
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image

import mra_mm
from mra_mm.functional.class_means import left_out_cosines
from tests.own_data_cases import AWKWARD_NAMES, COLOURS, edit_json, write_squares


def test_a_sample_is_no_part_of_the_mean_that_judges_it():
    features, labels = (
        torch.randn(8, 5, generator=torch.Generator().manual_seed(0)),
        torch.tensor([0] * 4 + [1] * 3 + [3]),
    )
    found = left_out_cosines(features, labels, 4, strength=0)
    centre = sum(features[labels == label].mean(0) for label in (0, 1, 3)) / 3
    expected = F.cosine_similarity(
        features[:1] - centre, torch.stack([features[1:4].mean(0), features[4:7].mean(0)]) - centre
    )
    torch.testing.assert_close(found[0, :2], expected)
    assert found[:, 2].isnan().all() and found[:, 3].isnan().tolist() == [False] * 7 + [True]


def test_an_image_in_the_wrong_folder_is_the_one_suspect(command):
    for name, colour in [("red", "red"), ("blue", "blue")] * 5 + [("red", "blue"), ("green", "green")]:
        Path("d", name).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 9), COLOURS[colour]).save(f"d/{name}/{colour}{len([*Path('d').glob('*/*')])}.png")
    (found,) = mra_mm.suspects("d")
    assert (Path(found["image"]).name, found["label"], found["looks_like"]) == ("blue10.png", "red", "blue")
    assert "1 of 12" in command("suspects", "d")
    Path("suspects/suspects.csv").write_text("mine")
    assert "--force" in command("suspects", "d", fails=True)


def test_a_box_with_the_wrong_class_comes_first_and_names_stay_text(command):
    def change(content):
        content["annotations"][0]["category_id"] = 1
        content["categories"] = [dict(id=id_, name=name) for id_, name in enumerate(AWKWARD_NAMES[:2])]

    edit_json(write_squares("d", red=6, blue=6) / "train.json", change)
    command("suspects", "d")
    first = next(csv.DictReader(Path("suspects/suspects.csv").read_text("utf-8-sig").splitlines()))
    assert first["image"].endswith("train0.png") and (first["label"], first["box"][-11:]) == ("'=1+1", "42.0, 42.0]")
    assert "<img src=x" not in Path("suspects/suspects.html").read_text()
