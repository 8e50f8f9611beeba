import gzip
import pickle
import shutil

import numpy as np
import pytest

from mra_mm.classification import CIFARLT, SMOTE, ClassFolders, ImageList, InMemory
from mra_mm.data.counts import count_classes
from mra_mm.data.draws import Draw
from mra_mm.data.groups import SHOT_THRESHOLDS, group_indices
from mra_mm.errors import UserError

# isort: split
from mmengine.registry import init_default_scope
from mmpretrain.datasets import CIFAR10, CustomDataset

LOAD = [dict(type="LoadImageFromFile"), dict(type="PackInputs")]


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmpretrain")


def test_folders_give_the_stock_data_sets_images_on_both_paths(folders):
    stock, ours = CustomDataset(str(folders / "train"), pipeline=LOAD), ClassFolders(str(folders), pipeline=LOAD)
    held = InMemory(ClassFolders(str(folders)), LOAD)
    assert len(stock) == len(ours) == len(held) == 28
    for index in range(28):
        assert stock[index]["inputs"].tolist() == ours[index]["inputs"].tolist() == held[index]["inputs"].tolist()
        assert stock[index]["data_samples"].gt_label == ours[index]["data_samples"].gt_label == held.labels[index]


def test_cifar_is_cut_from_its_own_files_and_turned_to_bgr(tmp_path, monkeypatch):
    monkeypatch.setattr(CIFAR10, "_check_integrity", lambda self: True)
    (folder := tmp_path / CIFAR10.base_folder).mkdir()
    red = np.repeat(np.array([[200, 0, 0]] * 40, np.uint8), 1024, axis=1)
    for name, _ in CIFAR10.train_list + CIFAR10.test_list:
        (folder / name).write_bytes(pickle.dumps(dict(data=red, labels=list(range(10)) * 4)))
    train, test = (
        CIFARLT(split=split, imbalance=10, profile="step", data_root=str(tmp_path)) for split in ("train", "test")
    )
    assert (count_classes(train).images, count_classes(test).images) == ((20,) * 5 + (2,) * 5, (4,) * 10)
    assert (train.CLASSES[0], train[0]["img"][5, 7].tolist()) == ("airplane", [0, 0, 200])


@pytest.mark.parametrize("content", [b"", b"not an image", "half"])
def test_a_corrupt_image_is_named_on_both_paths(tmp_path, folders, content):
    file = shutil.copytree(folders, tmp_path / "data") / "test/1/0.png"
    file.write_bytes(file.read_bytes()[:100] if content == "half" else content)
    with pytest.raises(UserError, match=r"test/1/0\.png is not a readable image"):
        ClassFolders(str(tmp_path / "data"), "test", pipeline=LOAD)[2]
    with pytest.raises(UserError, match=r"test/1/0\.png is not a readable image"):
        InMemory(ClassFolders(str(tmp_path / "data"), "test"))


def test_random_augmentation_is_not_frozen_into_memory(folders):
    with pytest.raises(UserError, match="never at random"):
        InMemory(ClassFolders(str(folders)), [dict(type="RandomCrop", crop_size=4)])


def test_smote_blends_within_a_class_and_fills_it_up(folders):
    plain = ClassFolders(str(folders), pipeline=LOAD)
    smote, (a, b) = SMOTE(plain), (plain[index]["inputs"] for index in (26, 27))
    assert all(smote[Draw(0, seed)]["inputs"].equal(plain[0]["inputs"]) for seed in range(10))
    drawn = [smote[Draw(26, seed)]["inputs"] for seed in range(200)]
    assert all(((image >= a.minimum(b)) & (image <= a.maximum(b))).all() for image in drawn)
    assert np.mean([image.equal(a) for image in drawn]) == pytest.approx(2 / 20, abs=0.06)


@pytest.mark.parametrize(
    ("name", "classes", "images", "groups"),
    [
        ("Places_LT_train", 365, 62_500, [71, 163, 131]),
        ("ImageNet_LT_test", 1000, 50_000, [0, 1000]),
        ("iNaturalist18_val", 8142, 24_426, [8142]),
    ],
)
def test_the_published_lists_load(real_data, tmp_path, name, classes, images, groups):
    (tmp_path / "list.txt").write_bytes(gzip.decompress((real_data / f"splits/{name}.txt.gz").read_bytes()))
    counts = count_classes(ImageList(str(tmp_path / "list.txt"), classes, check_images=False))
    assert (counts.num_images, np.bincount(group_indices(counts.images, SHOT_THRESHOLDS)).tolist()) == (images, groups)
