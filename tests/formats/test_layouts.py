"""A folder is read in the one way that it can be, or refused with both."""

import shutil

import pytest

import mra_mm
from mra_mm.formats.data_set import read_data
from tests.format_cases import write
from tests.own_data_cases import write_classes, write_coco

PETS = dict(cat=3, dog=2)


def sizes(data, **options):
    summary = mra_mm.inspect(data, **options)
    return [each["name"] for each in summary["classes"]], *(
        summary[part] and summary[part]["images"] for part in ("train", "val", "test")
    )


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["train", "val", "test"], (5, 5, 5)),
        (["TrainSet", "TestSet"], (5, 5, 5)),
        (["seg_train", "validation_data"], (5, 5, None)),
        (["archive/trainset"], (5, None, None)),
        (["PetImages"], (5, None, None)),
    ],
)
def test_parts_are_told_by_their_names(tmp_path, folders, expected):
    for seed, name in enumerate(folders):
        write_classes(tmp_path / name, PETS, seed)
    assert sizes(tmp_path) == (["cat", "dog"], *expected)


def test_classes_may_have_the_names_of_parts_and_our_own_output_is_no_class(tmp_path):
    write_classes(tmp_path, {"train": 2, "test_tube": 2, "car": 2, "work_dirs": 1, "predictions": 1})
    write(tmp_path / "predictions/predictions.json", "[]")
    assert sizes(tmp_path) == (["car", "test_tube", "train"], 6, None, None)


@pytest.mark.parametrize("tops", [["a", "b"], ["train", "car"]])
def test_folders_that_could_be_parts_or_classes_are_refused(tmp_path, tops):
    for seed, name in enumerate(tops):
        write_classes(tmp_path / name, dict(day=2, night=2), seed)
    with pytest.raises(mra_mm.UserError, match=r"two ways.*--format folders"):
        read_data(tmp_path)
    assert sizes(tmp_path, format="folders")[:2] == (sorted(tops), 8)


def test_a_stray_list_beside_class_folders_is_refused_with_both_readings(tmp_path):
    write_classes(tmp_path, PETS)
    write(tmp_path / "to_check.txt", "cat/1.png blurry\ndog/0.png duplicate\n")
    with pytest.raises(mra_mm.UserError, match=r"two ways.*to_check\.txt.*class folders \(cat, dog"):
        read_data(tmp_path)
    assert [sizes(tmp_path, format=name)[0] for name in ("folders", "labels")] == [
        ["cat", "dog"],
        ["blurry", "duplicate"],
    ]


def test_a_table_of_all_images_wins_over_folders_that_are_batches(tmp_path):
    records = write_classes(tmp_path, dict(part_1=2, part_2=2))
    for path, _ in records[2:]:
        (tmp_path / path).rename(tmp_path / path.replace("/", "/1"))
    write(tmp_path / "metadata.csv", "image_id,label\n0,nv\n1,mel\n10,nv\n11,mel\n")
    assert sizes(tmp_path) == (["mel", "nv"], 4, None, None)
    assert read_data(tmp_path).train.paths[2] == str(tmp_path / "part_2/10.png")


def test_a_test_part_without_labels_or_with_faults_stops_nothing(tmp_path):
    write_classes(tmp_path / "train", PETS)
    shutil.copytree(tmp_path / "train/cat", tmp_path / "test")
    assert sizes(tmp_path) == (["cat", "dog"], 5, None, None)
    shutil.rmtree(tmp_path / "test")
    write_classes(tmp_path / "val", PETS, 1)
    write_classes(tmp_path / "test", dict(cat=1, emu=1), 2)
    (problem,) = (each for each in mra_mm.inspect(tmp_path)["problems"] if "emu" in each["message"])
    assert not problem["fatal"]


def test_an_earlier_split_is_not_taken_for_the_data(tmp_path):
    file = write_coco(tmp_path / "result.json", tmp_path, [[1]] * 5, {1: "a"})
    for part in ("train", "val"):
        shutil.copy(file, tmp_path / f"old.{part}.json")
    write(
        tmp_path / "old.py",
        '# 1 classes, 4 training and 1 validation images, held out with seed 0.\n"old.train.json old.val.json"',
    )
    assert read_data(tmp_path).splits[0].source.path == file
