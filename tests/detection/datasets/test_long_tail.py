import pickle
import unicodedata

import numpy as np
import pytest
import torch
from mmengine import Config, DefaultScope
from mmengine.dataset import ConcatDataset
from PIL import Image

from mra_mm.detection.datasets import LongTailDetDataset
from mra_mm.errors import UserError
from mra_mm.longtail.counts import count_classes
from mra_mm.longtail.seeding import Draw
from tests.scoring_cases import random_file, tiny_file, write_json

from mmdet.datasets import CocoDataset  # isort: skip - needs the ops that mra_mm supplies

LOAD = [dict(type="LoadImageFromFile"), dict(type="LoadInstances")]


@pytest.fixture(autouse=True)
def scope():
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield


def write_images(folder, file, names=None):
    """Each image is black, with white in the box that all of tiny_file()'s instances have."""
    for image, name in zip(file["images"], names or [image["file_name"] for image in file["images"]], strict=True):
        pixels = np.zeros((image["height"], image["width"], 3), np.uint8)
        pixels[10:30, 10:30] = 255
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)


def build(folder, file, **options):
    write_json(folder / "truth.json", file)
    return LongTailDetDataset(**{"data_root": str(folder), "ann_file": "truth.json", "pipeline": LOAD} | options)


@pytest.fixture
def folder(tmp_path):
    write_images(tmp_path, tiny_file())
    return tmp_path


def assert_equals_stock(ours, stock):
    assert len(ours) == len(stock) > 0
    for index in range(len(ours)):
        info, expected = ours.get_data_info(index), stock.get_data_info(index)
        info["instances"] = list(info["instances"])
        assert info == {key: expected[key] for key in info}
        assert ours.get_cat_ids(index) == stock.get_cat_ids(index)


def test_equals_stock_on_a_sorted_file(tmp_path):
    file = random_file(2, federated=False, num_images=20)
    file["categories"].sort(key=lambda category: category["id"])
    file["annotations"][0]["bbox"], file["annotations"][1]["bbox"] = [5, 5, 0.5, 9], [999, 5, 9, 9]
    write_images(tmp_path, file)
    options = dict(
        data_root=str(tmp_path), data_prefix=dict(img=""), filter_cfg=dict(filter_empty_gt=True, min_size=125)
    )
    ours = build(tmp_path, file, **options)
    assert len(ours) < 20
    assert_equals_stock(ours, CocoDataset(ann_file="truth.json", metainfo=ours.metainfo, **options))


def test_equals_stock_on_real_coco(real_data):
    options = dict(data_root=str(real_data / "coco_mini"), ann_file="annotations/instances_val2017.json")
    options["data_prefix"] = dict(img="val2017/")
    assert_equals_stock(LongTailDetDataset(**options), CocoDataset(**options))


def test_real_lvis_images_are_found_and_load(real_data):
    options = dict(data_root=str(real_data / "lvis"), ann_file="lvis_v0.5_val_64.json", data_prefix=dict(img="val2017"))
    dataset = LongTailDetDataset(**options, pipeline=LOAD)
    assert len(dataset.metainfo["classes"]) == 1230
    assert sum(len(dataset[index]["gt_masks"]) for index in range(64)) == len(dataset.annotations.labels)


def test_classes_counts_and_subsets(folder):
    file = tiny_file()
    file["annotations"][2]["iscrowd"] = 1
    dataset = build(folder, file)
    assert dataset.metainfo == {"classes": ("ant", "bee", "cat"), "category_ids": (0, 3, 7)}
    assert np.array(dataset.instance_labels()).tolist() == [[0, 1], [0, 2]]
    assert np.array(dataset.get_subset([1, 1, 0]).instance_labels()).tolist() == [[0, 1, 2], [2, 2, 0]]
    assert build(folder, file, indices=-1).get_data_info(0)["img_id"] == 4
    assert count_classes(ConcatDataset([dataset, dataset.get_subset(1)])).instances == (2, 0, 1)
    assert pickle.loads(pickle.dumps(dataset))[1]["gt_ignore_flags"].tolist() == [False, True]


def test_a_lazy_data_set_opens_no_file():
    assert LongTailDetDataset(ann_file="nowhere.json", lazy_init=True).metainfo == {}


@pytest.mark.parametrize(
    ("record", "on_disk"),
    [
        ({"coco_url": "http://images.cocodataset.org/train2017/01.png"}, "train2017/01.png"),
        ({"file_name": "COCO_val2014_01.png"}, "01.png"),
        ({"file_name": "COCO_val2014_01.png"}, "COCO_val2014_01.png"),
        ({"file_name": "My Photos\\café.jpg"}, unicodedata.normalize("NFD", "my photos/café.JPG")),
    ],
)
def test_images_are_found_under_other_spellings(tmp_path, record, on_disk):
    file = tiny_file()
    write_images(tmp_path, file, [on_disk, "b.png"])
    del file["images"][0]["file_name"]
    file["images"][0] |= record
    assert build(tmp_path, file)[0]["img_path"] == str(tmp_path / on_disk)


@pytest.mark.parametrize("orientation", [3, 6, 8])
@pytest.mark.parametrize("annotated_upright", [True, False])
def test_masks_line_up_with_an_exif_rotation(folder, orientation, annotated_upright):
    if orientation == 3 and not annotated_upright:
        pytest.skip("a half turn keeps the size, so it always counts as annotated upright")
    image, exif = Image.open(folder / "a.png"), Image.Exif()
    exif[0x0112] = orientation
    turn = {3: 180, 6: 90, 8: 270}[orientation] if annotated_upright else 0
    image.rotate(turn, expand=True).save(folder / "a.jpg", exif=exif, quality=95)
    file = tiny_file()
    file["images"][0]["file_name"] = "a.jpg"
    sample = build(folder, file)[0]
    assert np.array_equal(sample["img"][..., 0] > 127, sample["gt_masks"].to_ndarray()[0])


@pytest.mark.parametrize(("mode", "name"), [("L", "a.jpg"), ("CMYK", "a.jpg"), ("RGBA", "a.png"), ("P", "a.png")])
def test_other_colour_modes_load_as_bgr(folder, mode, name):
    Image.open(folder / "a.png").convert(mode).save(folder / name)
    file = tiny_file()
    file["images"][0]["file_name"] = name
    sample = build(folder, file)[0]
    assert np.array_equal(sample["img"] > 127, sample["gt_masks"].to_ndarray()[0, ..., None].repeat(3, axis=2))


def test_a_missing_image_stops_the_start(folder):
    (folder / "b.png").unlink()
    with pytest.raises(UserError, match=rf"1 of 2 images are missing.*id 4.*'b.png' in the folder {folder}\."):
        build(folder, tiny_file())


@pytest.mark.parametrize("test_mode", [False, True])
@pytest.mark.parametrize("kept_bytes", [0, 10, 700])
def test_a_corrupt_image_is_named(folder, test_mode, kept_bytes):
    Image.open(folder / "a.png").save(folder / "b.png", "JPEG", quality=100)
    (folder / "b.png").write_bytes((folder / "b.png").read_bytes()[:kept_bytes])
    with pytest.raises(UserError, match=r"b\.png \(image id 4 of .*truth.json\): it is corrupt"):
        build(folder, tiny_file(), test_mode=test_mode)[1]


def test_a_resized_image_is_refused(folder):
    Image.open(folder / "a.png").resize((30, 20)).save(folder / "a.png")
    with pytest.raises(UserError, match=r"a.png is 30 x 20 pixels, but image id 9 .* says 60 x 40"):
        build(folder, tiny_file())[0]


def test_boxes_only(folder):
    file = tiny_file()
    for annotation in file["annotations"]:
        annotation["segmentation"] = []
    sample = build(folder, file, pipeline=[LOAD[0], dict(type="LoadInstances", with_mask=False)])[1]
    assert sample["gt_ignore_flags"].tolist() == [False, False]
    with pytest.raises(UserError, match="boxes only"):
        build(folder, file)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"annotations": []}, {}, "no annotations to train on"),
        ({"annotations": [{"image_id": 4, "category_id": 0, "bbox": [0.1, 0.1, 0.5, 0.5]}]}, {}, "not in fractions"),
        ({"images": [tiny_file()["images"][0], tiny_file()["images"][1] | {"file_name": "A.png"}]}, {}, "missing"),
        ({}, {"filter_cfg": {"min_size": 99}}, "No image .* passes filter_cfg"),
        ({}, {"metainfo": {"classes": ("cat", "ant", "bee")}}, "the classes come from the file"),
    ],
)
def test_mistakes_stop_the_start(folder, change, options, message):
    with pytest.raises(UserError, match=message):
        build(folder, tiny_file() | change, **options)


def test_the_configs_pipelines_run_and_follow_the_draw(folder, request):
    config = Config.fromfile(request.config.rootpath / "configs/_base_/datasets/lvis_v1.py")
    dataset = build(folder, tiny_file(), pipeline=config.train_dataloader.dataset.pipeline)
    first, again, other = (dataset[Draw(1, seed)]["inputs"] for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    sample = build(folder, tiny_file(), pipeline=config.test_dataloader.dataset.pipeline, test_mode=True)[0]
    assert sample["inputs"].shape == (3, 800, 1200) and len(sample["data_samples"].gt_instances) == 0
