"""COCO files as labelling tools write them."""

import json

import numpy as np
import pytest

import mra_mm
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.class_matching import match_classes
from mra_mm.formats.data_set import read_data
from tests.format_cases import NAMES, boxes_of, coco_content, draw, expected_boxes, random_parts, write

PICTURES = random_parts(3, sizes=[12])["train"]


def outline(box):
    x, y, width, height = box
    return [x, y, x + width, y, x + width, y + height, x, y + height]


def painted(content, each):
    """An uncompressed RLE of the box."""
    image, (x, y, width, height) = content["images"][each["image_id"] - 1], each["bbox"]
    mask = np.zeros((image["height"], image["width"]), bool)
    mask[y : y + height, x : x + width] = True
    runs = np.diff(np.flatnonzero(np.diff(np.r_[0, mask.T.ravel()])), prepend=0, append=mask.size)
    return dict(segmentation=dict(size=mask.shape, counts=runs.tolist()), iscrowd=1)


def read(tmp_path, content):
    draw(tmp_path / "images", PICTURES)
    write(tmp_path / "result.json", json.dumps(content))
    return read_data(tmp_path).train


def text_ids(content):
    for each in (*content["images"], *content["categories"]):
        each["id"] = f"id-{each['id']}"
    for each in content["annotations"]:
        each.update({key: f"id-{each[key]}" for key in ("id", "image_id", "category_id")})


def repeats(content):
    content["images"].append(content["images"][0])
    content["categories"] *= 2
    for each in content["annotations"]:
        each["id"] = 1


def via(content):
    for each in content["annotations"]:
        each.update(image_id=str(each["image_id"]), segmentation=outline(each["bbox"]))
    content["images"][1].update(width=None, height=None)


def without_boxes(content):
    for each in content["annotations"]:
        each["segmentation"] = [outline(each.pop("bbox"))]


def roboflow(content):
    content["categories"] = [dict(each, supercategory="nut") for each in content["categories"]]
    content["categories"].insert(0, dict(id=0, name="nut", supercategory="none"))


def prefixed(prefix):
    return lambda content: [each.update(file_name=prefix + each["file_name"]) for each in content["images"]]


@pytest.mark.parametrize(
    "change",
    [
        text_ids,
        repeats,
        via,
        without_boxes,
        roboflow,
        *map(prefixed, ["..\\..\\studio\\3\\", "/data/upload/1/", "C:\\d\\images\\", "https://host.example/a/"]),
    ],
)
def test_a_tools_file_gives_what_a_clean_one_gives(tmp_path, change):
    change(content := coco_content(PICTURES))
    split = read(tmp_path, content)
    assert (split.names, boxes_of(split)) == (NAMES, expected_boxes(PICTURES))
    assert split.paths == [str(tmp_path / f"images/{each.stem}.png") for each in PICTURES]
    perfect = [dict(each, score=1) for each in content["annotations"]]
    assert mra_mm.evaluate(tmp_path / "result.json", perfect)["AP"] == pytest.approx(1)


def test_two_records_never_share_one_image_that_was_found_loosely(tmp_path):
    content = coco_content(PICTURES)
    content["images"][0]["file_name"], content["images"][1]["file_name"] = "batch_1/t0.png", "batch_2/t0.png"
    with pytest.raises(mra_mm.UserError, match="1 of 12 images are missing"):
        assert read(tmp_path, content).paths


@pytest.mark.parametrize(
    ("rows", "marked", "objects"), [(slice(None), False, True), (slice(0, 1), True, True), (slice(0, 2), False, False)]
)
def test_painted_masks_are_objects_and_a_few_crowds_stay_crowds(tmp_path, rows, marked, objects):
    content = coco_content(PICTURES)
    for each in content["annotations"]:
        each.update(segmentation=[outline(each["bbox"])], **(dict(attributes=dict(occluded=False)) if marked else {}))
    for each in content["annotations"][rows]:
        each.update(painted(content, each))
    split = read(tmp_path, content)
    assert len(split.labels) == len(content["annotations"]) - (0 if objects else 2)
    assert bool(split.notes) == objects


def test_cocos_real_crowds_stay_crowds(real_data):
    file = real_data / "coco_mini/annotations/instances_val2017.json"
    assert (
        Annotations.load(file).crowd.sum()
        == sum(each["iscrowd"] for each in json.loads(file.read_text())["annotations"])
        > 0
    )


def test_a_box_that_is_not_finite_is_left_out_and_named(tmp_path):
    content = coco_content(PICTURES)
    content["annotations"][2]["bbox"] = [np.inf, np.inf, -np.inf, np.nan]
    split = read(tmp_path, content)
    assert len(split.labels) == len(content["annotations"]) - 1
    assert "'annotations[2] of t0.png'" in split.notes[0]


@pytest.mark.parametrize("evidence", ["size", "area", "mask"])
def test_corners_are_refused_by_name(tmp_path, evidence):
    content = coco_content(PICTURES)
    for each in content["annotations"]:
        x, y, width, height = box = each["bbox"] if evidence == "size" else [4, 6, 10, 10]
        each.update(bbox=[x, y, x + width, y + height], area=100 if evidence == "area" else None)
        each.update(segmentation=[outline(box)] if evidence == "mask" else [])
    with pytest.raises(mra_mm.UserError, match="look like corners"):
        read(tmp_path, content)


def test_large_centred_boxes_are_not_taken_for_corners(tmp_path):
    content = coco_content(PICTURES)
    for each in content["annotations"]:
        each.update(bbox=[4, 6, 30, 30], area=700, segmentation=[outline([4, 6, 30, 30])])
    assert read(tmp_path, content).annotations.boxes[0].tolist() == [4, 6, 30, 30]


def test_polygons_in_fractions_are_refused_by_name(tmp_path):
    content = coco_content(PICTURES)
    for each in content["annotations"]:
        each["segmentation"] = [outline([0.1, 0.1, 0.5, 0.5])]
    with pytest.raises(mra_mm.UserError, match="polygons are fractions"):
        read(tmp_path, content)


def test_a_class_without_masks_has_a_box_score_and_no_mask_score():
    content = coco_content(PICTURES)
    found = [dict(each, score=1, segmentation=[outline(each["bbox"])]) for each in content["annotations"]]
    nuts = [each for each in content["annotations"] if each["category_id"] == 2]
    for each in content["annotations"]:
        each["segmentation"] = [] if each["category_id"] == 1 or each is nuts[0] else [outline(each["bbox"])]
    for kind, expected in dict(bbox=[1, 1, 1, 1], segm=[None, 1, 1, 1]).items():
        scores = mra_mm.evaluate(content, found, kind, per_class=True)
        assert [each[f"{kind}_AP"] for each in scores["classes"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("names", "theirs", "expected"),
    [
        (["bolt", "nut"], {1: "bolt", 2: "washer"}, [1, None]),
        (["bolt", "nut"], {7: "Nut", 1: "washer"}, [None, 7]),
        (["a", "A"], {1: "A", 2: "a"}, [2, 1]),
        (["crane", "crane"], {1: "crane", 2: "crane"}, [1, 2]),
        (["07", "8"], {3: "7"}, [3, None]),
    ],
)
def test_classes_match_by_name(names, theirs, expected):
    content = dict(images=[dict(id=1, width=9, height=9)], categories=[dict(id=i, name=n) for i, n in theirs.items()])
    assert match_classes(names, [1, 2], Annotations.from_object(content)) == expected
