import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mra_mm.errors import UserError
from mra_mm.evaluation.results_file import score_results
from mra_mm.formats.annotations import Annotations
from tests.scoring_cases import close, random_detections, random_file, reference, rle_of, tiny_file, write_json

IOU_TYPES = ("bbox", "segm")


def score(file, detections, iou_type):
    with tempfile.TemporaryDirectory() as folder:
        annotations = Annotations.load(write_json(Path(folder, "truth.json"), file))
        scores = score_results(annotations, write_json(Path(folder, "found.json"), detections), iou_type)
    per_class = zip(annotations.category_ids.tolist(), scores.per_class, strict=True)
    return scores.summary(annotations.frequencies), {id_: ap for id_, ap in per_class if not np.isnan(ap)}


def assert_equals_reference(file, detections, iou_type):
    summary, per_class = score(file, detections, iou_type)
    expected, expected_per_class = reference(file, detections, iou_type)
    assert {key: summary[key] for key in expected} == close(expected)
    assert per_class == close(expected_per_class)
    return summary


@pytest.mark.parametrize("federated", [True, False], ids=["lvis-api", "pycocotools"])
@given(seed=st.integers(0, 10**6), iou_type=st.sampled_from(IOU_TYPES), per_image=st.sampled_from([4, 25]))
def test_equals_the_reference_on_random_files(federated, seed, iou_type, per_image):
    file = random_file(seed, federated, num_images=5)
    assert_equals_reference(file, random_detections(file, seed, per_image), iou_type)


@pytest.mark.parametrize("federated", [True, False], ids=["300 an image", "100 a class"])
def test_equals_the_reference_past_the_cap(federated):
    file = random_file(3, federated, num_images=4, num_classes=3)
    detections = random_detections(file, 0, per_image=450)
    for iou_type in IOU_TYPES:
        assert assert_equals_reference(file, detections, iou_type)["AP"] > 0


def test_equals_pycocotools_on_real_crowds(real_data):
    file = json.loads((real_data / "coco_mini/annotations/instances_val2017.json").read_text())
    crowded = {annotation["image_id"] for annotation in file["annotations"] if annotation["iscrowd"]}
    file["images"] = [image for image in file["images"] if image["id"] in crowded]
    file["annotations"] = [annotation for annotation in file["annotations"] if annotation["image_id"] in crowded]
    detections = random_detections(file, 0, per_image=60)
    for iou_type in IOU_TYPES:
        assert assert_equals_reference(file, detections, iou_type)["AP"] > 0.05


def perfect(file):
    sizes = {image["id"]: (image["height"], image["width"]) for image in file["images"]}
    return [
        {key: each[key] for key in ("image_id", "category_id", "bbox")}
        | {"score": 0.9, "segmentation": rle_of(each["segmentation"], *sizes[each["image_id"]])}
        for each in file["annotations"]
    ]


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_an_annotation_with_id_0_is_matched(iou_type):
    # Both references take a match with id 0 for no match.
    assert score(tiny_file(), perfect(tiny_file()), iou_type)[1] == close({0: 1, 3: 1, 7: 1})


@pytest.mark.parametrize("federated", [True, False])
@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_no_detections_score_0(federated, iou_type):
    summary, per_class = score(random_file(1, federated), [], iou_type)
    assert summary["AP"] == 0
    assert set(per_class.values()) == {0}


def test_a_detection_without_a_box_takes_its_masks():
    detections = [{key: value for key, value in each.items() if key != "bbox"} for each in perfect(tiny_file())]
    assert score(tiny_file(), detections, "bbox")[0]["AP"] == close(1)


def test_an_instance_with_a_degenerate_polygon_is_a_miss():
    file = tiny_file()
    file["annotations"][0]["segmentation"] = [[1, 1, 5, 5]]
    assert score(file, perfect(tiny_file()), "segm")[1] == close({0: 1, 3: 1, 7: 0})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 5}, r"results\[1\] has image_id 5, which is not in .*truth.json"),
        ({"category_id": 1}, r"results\[1\] has category_id 1, which is not in"),
        ({"score": float("nan")}, r"results\[1\].score.*NaN"),
        ({"score": "inf"}, r"results\[1\].score.*NaN"),
        ({"bbox": [0, 0, float("inf"), 1]}, r"results\[1\].bbox\[2\].*infinity"),
        ({"segmentation": {"size": [60, 40], "counts": [2400]}}, r"results\[1\].segmentation.*\[60, 40\].*\[40, 60\]"),
        ({"segmentation": {"size": [40, 60], "counts": [9999]}}, r"results\[1\].segmentation.*invalid RLE"),
        ({"segmentation": None}, r"results\[1\] has no segmentation"),
    ],
)
def test_a_bad_record_is_named(change, message):
    detections = perfect(tiny_file())
    detections[1] |= change
    with pytest.raises(UserError, match="found.json: " + message):
        score(tiny_file(), detections, "segm")


def test_annotations_in_place_of_results_are_refused():
    with pytest.raises(UserError, match="A results file is a JSON list"):
        score(tiny_file(), tiny_file(), "bbox")


def test_masks_cannot_be_scored_on_boxes():
    file = tiny_file()
    for annotation in file["annotations"]:
        del annotation["segmentation"]
    assert score(file, perfect(tiny_file()), "bbox")[0]["AP"] == close(1)
    with pytest.raises(UserError, match="has no masks"):
        score(file, perfect(tiny_file()), "segm")
