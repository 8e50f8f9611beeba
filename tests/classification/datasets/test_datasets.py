import gzip
import pickle
import shutil
from hashlib import md5
from pathlib import Path

import numpy as np
import pytest

from mra_mm.classification import CIFARLT, SMOTE, ClassFolders, ImageList, InMemory
from mra_mm.errors import UserError
from mra_mm.longtail.counts import count_classes
from mra_mm.longtail.groups import SHOT_THRESHOLDS, group_indices
from mra_mm.longtail.seeding import Draw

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


@pytest.fixture
def cifar_archive(tmp_path, monkeypatch):
    """A small archive in CIFAR-10's layout, in place of the published one."""
    (folder := tmp_path / "served" / CIFAR10.base_folder).mkdir(parents=True)
    red = np.repeat(np.array([[200, 0, 0]] * 40, np.uint8), 1024, axis=1)
    batch = pickle.dumps(dict(data=red, labels=list(range(10)) * 4))
    for files in ("train_list", "test_list"):
        monkeypatch.setattr(CIFAR10, files, [(name, md5(batch).hexdigest()) for name, _ in getattr(CIFAR10, files)])
    for name, _ in CIFAR10.train_list + CIFAR10.test_list:
        (folder / name).write_bytes(batch)
    archive = Path(shutil.make_archive(folder, "gztar", folder.parent, folder.name))
    monkeypatch.setattr(CIFAR10, "url", archive.as_uri())
    monkeypatch.setattr(CIFAR10, "tgz_md5", md5(archive.read_bytes()).hexdigest())
    return archive


@pytest.mark.parametrize("fault", ["absent", "cut short", "not allowed"])
def test_a_failed_download_says_where_the_files_go(tmp_path, cifar_archive, fault):
    if fault == "absent":
        cifar_archive.unlink()
    elif fault == "cut short":
        cifar_archive.write_bytes(cifar_archive.read_bytes()[:100])
    with pytest.raises(UserError, match=f"Cannot get CIFAR-10: .* Unpack .*tar.gz into {tmp_path}, or"):
        CIFARLT(data_root=str(tmp_path), download=fault != "not allowed")


def test_cifar_is_downloaded_cut_and_turned_to_bgr(tmp_path, cifar_archive):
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
