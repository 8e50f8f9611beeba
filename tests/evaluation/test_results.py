"""The results files of other programs, and the cap on detections."""

import gzip
import json
from pathlib import Path

import pytest

import mra_mm
from mra_mm.formats import json_files
from tests.format_cases import Picture, as_yolo, coco_content, write

# Each image's id is another one's stem.
PICTURES = [Picture(f"000{stem}", (60, 40), [(index, 2, 9 * index, 16, 8)]) for index, stem in enumerate([3, 1, 4, 2])]


def ultralytics(first_class=1, named=True, pictures=PICTURES):
    return [
        dict(image_id=int(each.stem), category_id=label + first_class, bbox=box, score=0.9)
        | (dict(file_name=f"{each.stem}.png") if named else {})
        for each in pictures
        for label, *box in each.boxes
    ]


@pytest.mark.parametrize("first_class", [0, 1])
def test_ultralytics_results_against_coco_and_against_yolo(tmp_path, first_class):
    truth, folder = coco_content(PICTURES), as_yolo(tmp_path, dict(val=PICTURES))
    assert mra_mm.evaluate(truth, ultralytics(first_class))["AP"] == pytest.approx(1)
    for named in (True, False):
        assert mra_mm.evaluate(folder / "data.yaml", ultralytics(first_class, named))["AP"] == pytest.approx(1)
    for record, key in [
        *((each, "id") for each in truth["images"]),
        *((each, "image_id") for each in truth["annotations"]),
    ]:
        record[key] += 100
    assert mra_mm.evaluate(truth, ultralytics(first_class, named=False))["AP"] == pytest.approx(1)


def test_category_ids_that_read_in_two_ways_are_refused_until_told(tmp_path):
    file, middle = as_yolo(tmp_path, dict(val=PICTURES)) / "data.yaml", ultralytics(pictures=PICTURES[1:3])
    with pytest.raises(mra_mm.UserError, match=r"several ways.*--category-ids"):
        mra_mm.evaluate(file, middle)
    assert [mra_mm.evaluate(file, middle, category_ids=way)["AP"] for way in ("from-1", "from-0")] == pytest.approx(
        [0.5, 0]
    )


def test_gzipped_files(command, monkeypatch):
    truth, results = (gzip.compress(json.dumps(each).encode()) for each in (coco_content(PICTURES), ultralytics()))
    files = write(Path("val.json.gz"), truth), write(Path("r.json.gz"), results)
    assert json.loads(command("evaluate", *files, "--json"))["AP"] == pytest.approx(1)
    write(files[1], results[:-20])
    assert "r.json.gz is not a whole gzip file" in command("evaluate", *files, fails=True)
    monkeypatch.setattr(json_files, "MAX_UNPACKED_BYTES", 100)
    assert "which is the limit" in command("evaluate", *files, fails=True)


def test_our_own_predictions_match_by_name_and_say_what_is_missing(capsys):
    found = dict(name="bolt", category_id=2, score=1, bbox=PICTURES[0].boxes[0][1:])
    records = [
        dict(image="a/0003.png", width=60, height=40, detections=[found, dict(found, name="emu")]),
        dict(image="0001.png", error="x"),
    ]
    scores = mra_mm.evaluate(coco_content(PICTURES), records, per_class=True)
    assert [each["bbox_AP"] for each in scores["classes"]] == pytest.approx([1, 0, 0, 0])
    assert "count as missed (3): '0001.png'" in capsys.readouterr().err
    for change, message in ((dict(image="b.png"), "not one of the images"), (dict(width=40), "would not line up")):
        with pytest.raises(mra_mm.UserError, match=message):
            mra_mm.evaluate(coco_content(PICTURES), [records[0] | change])


@pytest.mark.parametrize(("federated", "cap"), [(False, 100), (True, 300)])
def test_a_cap_that_binds_is_named_and_can_be_raised(capsys, federated, cap):
    truth = coco_content([Picture("a", (400, 400), [(0, 20 * (i % 20), 20 * (i // 20), 14, 14) for i in range(400)])])
    truth["images"][0] |= dict(neg_category_ids=[]) if federated else {}
    perfect = [dict(each, score=1) for each in truth["annotations"]]
    for given, kept in ((None, cap), (360, 360), (400, 400)):
        # Precision is 1 at each of the 101 recall levels that is reached.
        assert mra_mm.evaluate(truth, perfect, max_detections=given)["AP"] == pytest.approx((kept // 4 + 1) / 101)
        assert (f"The cap of {kept} detections binds" in capsys.readouterr().err) == (kept < 400)
