"""What belongs together stays on one side, and nothing is chosen on a test part."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import mra_mm
from mra_mm.formats.sources import Source
from mra_mm.formats.split import Split
from mra_mm.own_data.copies import original_name
from mra_mm.own_data.holdout import choose_validation
from tests.format_cases import Picture, as_coco, write
from tests.own_data_cases import write_classes, write_image

TINY = {"train_cfg.max_epochs": 1}


def held_out():
    return json.loads(Path("my.held_out.json").read_text())


@pytest.mark.parametrize("quick", [[], ["--quick"]])
def test_identical_files_stay_on_one_side(init, quick):
    for path, _ in write_classes(Path("d"), dict(cat=10, dog=10)):
        shutil.copy(f"d/{path}", f"d/{path.replace('/', '/other ')}")
    init("d", *quick)
    assert len(held_out()) == 8 and len({name.replace("other ", "") for name in held_out()}) == 4


def test_a_tools_copies_stay_on_one_side(init):
    pictures = [
        Picture(f"shot{i}_jpg.rf.{i}a{copy}", (40 + 3 * i + copy, 40), [(0, 2, 2, 9, 9)])
        for i in range(10)
        for copy in range(3)
    ]
    init(as_coco(Path("d"), dict(train=pictures)))
    assert len(held_out()) == 6 and len({name.partition(".")[0] for name in held_out()}) == 2


@pytest.mark.parametrize(
    ("name", "original"),
    [
        ("a/IMG_1_JPG.rf.9e3779b1.jpg", "IMG_1"),
        ("cat_original_7.jpg_0f8fad5b-d9cb-469f-a165-70867728950e.jpg", "7"),
        ("7_aug3_flip.png", "7"),
        ("aug_0_7.png", "7"),
        ("parrot_12.png", None),
        ("august_1.png", None),
    ],
)
def test_the_names_of_copies(name, original):
    assert original_name(name) == original


def test_a_patient_stays_on_one_side_and_each_class_is_scored(init):
    rows = [
        f"P{index // 3},{write_image(Path(f'd/{index}.png'), index).stem},{('nv', 'mel')[index // 6]}"
        for index in range(12)
    ]
    write(Path("d/visits.csv"), "\n".join(["patient_id,image_id,dx", *rows]))
    run = mra_mm.train(init("d/visits.csv", "--group-by", "patient_id", **TINY))
    assert sorted(int(name) // 3 for name in held_out()) in [
        [first] * 3 + [second] * 3 for first in (0, 1) for second in (2, 3)
    ]
    details = json.loads(next(run.glob("*/shot_groups.json")).read_text())
    assert [(each["name"], each["count"], each["tested"]) for each in details["classes"]] == [
        ("mel", 3, 3),
        ("nv", 3, 3),
    ]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 25)), min_size=12, max_size=80), st.integers(0))
def test_no_bundle_is_split_and_every_class_stays_in_training(rows, seed):
    labels, groups = np.array(rows).T
    tied = np.array([groups.tolist().index(group) for group in groups])
    split = Split(
        Source(Path(), "labels"), Path(), list(map(str, range(len(rows)))), list("abcd"), np.arange(len(rows)), labels
    )
    try:
        chosen = choose_validation(split, tied, 0.2, seed)
    except mra_mm.UserError:
        assume(False)
    assert not set(groups[chosen]) & set(groups[~chosen])
    assert set(labels[~chosen]) == set(labels)


def test_leaks_between_the_users_own_parts_are_noted(tmp_path):
    parts = {part: [Picture(f"a_jpg.rf.{part}", (40, 40 + len(part)), [(0, 2, 2, 9, 9)])] for part in ("train", "val")}
    problems = mra_mm.inspect(as_coco(tmp_path, parts))["problems"]
    assert any("copies of a training photograph" in each["message"] for each in problems)


@pytest.mark.parametrize(("parts", "validated"), [(["train", "val", "test"], 4), (["train", "test"], 6)])
def test_a_test_part_is_kept_apart_or_scored_as_it_is(init, parts, validated):
    for part in parts:
        write_classes(Path("d", part), dict.fromkeys("ab", dict(train=5, val=2, test=3)[part]), len(part))
    run = mra_mm.train(init("d", **TINY))
    mra_mm.test(run, work_dir="tested")
    during, after = (
        json.loads(next(folder.glob("*/shot_groups.json")).read_text()) for folder in (run, Path("tested"))
    )
    assert (len(during["labels"]), len(after["labels"])) == (validated, 6)
    assert [each["count"] for each in after["classes"]] == [5, 5] and not Path("my.held_out.json").exists()


def test_inspect_init_and_the_scores_name_the_classes_without_a_score(command, capsys, init):
    write_classes(Path("d"), dict(a=10, b=5, c=2, e=1))
    assert "without a score (2): 'c', 'e'" in command("inspect", "d")
    mra_mm.init("d")
    assert "without a score (2): 'c', 'e'" in capsys.readouterr().err
    assert "without a score (2): 'c', 'e'" in command("test", mra_mm.train(init("d", **TINY)))
