import ast
import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from mra_mm.engine import train
from mra_mm.errors import UserError
from mra_mm.formats.images import read_image
from mra_mm.formats.sources import Source
from mra_mm.formats.split import Split
from mra_mm.own_data import holdout
from mra_mm.own_data.config_text import literal
from mra_mm.own_data.detector_recipe import gpu_steps
from mra_mm.own_data.machine import Machine
from tests.own_data_cases import AWKWARD_NAMES, edit_json, write_classes, write_coco

SERVER = Machine(16, 128 * 10**9, 24 * 10**9)


def choose_validation(split, fraction, seed):
    return holdout.choose_validation(split, np.arange(len(split.files)), fraction, seed)


def split_of(contents, classes):
    pairs = np.array([(image, label) for image, labels in enumerate(contents) for label in labels], int).reshape(-1, 2)
    return Split(
        Source(Path("d"), "folders"),
        Path("d"),
        list(map(str, range(len(contents)))),
        list(map(str, range(classes))),
        *pairs.T,
    )


def test_a_fifth_of_each_class_is_held_out():
    split = split_of([[label] for label, size in enumerate([100, 23, 3, 2, 1]) for _ in range(size)], 5)
    chosen = choose_validation(split, 0.2, seed=0)
    assert np.bincount(split.labels[chosen], minlength=5).tolist() == [20, 5, 1, 0, 0]
    assert (chosen == choose_validation(split, 0.2, seed=0)).all()
    assert (chosen != choose_validation(split, 0.2, seed=1)).any()


@given(st.lists(st.lists(st.integers(0, 7), max_size=4), min_size=8, max_size=60), st.floats(0.1, 0.5), st.integers(0))
def test_every_class_stays_in_training(contents, fraction, seed):
    try:
        chosen = choose_validation(split_of(contents, 8), fraction, seed)
    except UserError:
        assume(False)
    kept = {label for labels, held in zip(contents, chosen, strict=True) if not held for label in labels}
    assert kept == {label for labels in contents for label in labels}
    assert chosen.any()


@given(st.text() | st.text(st.characters()) | st.sampled_from([*AWKWARD_NAMES, "\udce9\u2028"]))
def test_any_path_is_a_plain_string(text):
    assert ast.literal_eval(literal(text)) == text
    assert "{" not in literal(text)


@pytest.mark.parametrize(("method", "memory"), [("balanced-softmax", 10**9), ("mra", 10**9), ("plain", 1)])
def test_a_table_with_awkward_names_trains_unedited(init, tmp_path, method, memory):
    root = tmp_path / '{{ fileDirname }} it\'s "é"'
    records = write_classes(root / "images", dict(zip("01234", [6, 5, 3, 2, 1], strict=True)))
    with (root / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows((path, AWKWARD_NAMES[int(name)]) for path, name in records)
    small = {"train_cfg.max_epochs": 1, "model.backbone.base_channels": 8, "model.head.in_channels": 64}
    runner = train(init(root, "--method", method, "--backbone", "ResNet18", machine=Machine(1, memory), **small))
    details = runner.val_evaluator.metrics[0].details
    found = {each["name"]: (each["count"], each["tested"]) for each in details["classes"]}
    assert found == dict(zip(AWKWARD_NAMES, [(5, 1), (4, 1), (2, 1), (2, 0), (1, 0)], strict=True))
    assert (type(runner.train_dataloader.dataset).__name__ == "InMemory") == (memory > 1)
    assert (type(runner.model.head.loss_module).__name__ == "SoftmaxLoss") == (method == "plain")
    assert hasattr(runner.model, "peer") == (method == "mra")


def test_a_class_missing_from_val_keeps_the_labels(init, tmp_path):
    from mmpretrain.registry import DATASETS

    write_classes(tmp_path / "d/train", {"1": 2, "2": 2, "10": 2})
    write_classes(tmp_path / "d/test", {"10": 1}, seed=1)
    cfg = init(tmp_path / "d", "--backbone", "resnet50", machine=SERVER)
    assert DATASETS.build(cfg.val_dataloader.dataset).labels.tolist() == [2]
    assert (cfg.model.backbone.depth, cfg.model.head.in_channels, cfg.model.head.num_classes) == (50, 2048, 3)


@pytest.mark.parametrize(("masks", "choice"), [(True, []), (False, []), (True, ["--backbone", "resnet18"])])
def test_a_coco_file_trains_unedited(init, tmp_path, masks, choice):
    contents = [[0, 3], [0], [0], [0, 0], [0], [3], [3], [9], []]
    file = write_coco(tmp_path / "d/result.json", tmp_path / "d/images", contents, {9: "c", 0: "a", 3: "b"}, masks)
    small = {"train_cfg.max_iters": 1, "param_scheduler": [], "model.test_cfg.rpn.max_per_img": 10}
    cfg = init(tmp_path / "d", *choice, **small)
    cfg.train_dataloader.dataset.pipeline[-2].short_sides = (64,)
    runner = train(cfg)
    assert runner.model.with_mask == masks == ("lvis/segm_AP" in runner.metrics)
    assert "lvis/bbox_AP" in runner.metrics
    parts = runner.train_dataloader.dataset, runner.val_dataloader.dataset
    first, second = ([part.get_data_info(index)["img_id"] for index in range(len(part))] for part in parts)
    assert second and sorted(first + second) == [each["id"] for each in json.loads(file.read_text())["images"]]
    assert set(parts[0].instance_labels()[1]) == {0, 1, 2}


def test_a_gpu_with_many_images_gets_the_lvis_recipe_on_a_shorter_schedule(init, tmp_path, monkeypatch):
    write_coco(tmp_path / "d/a.json", tmp_path / "d", [[1]] * 5, {1: "a"}, masks=False)
    few = init(tmp_path / "d", machine=SERVER)
    assert (few.model.type, few.model.backbone.cache_gb, few.train_dataloader.batch_size) == ("TokenRCNN", 0, 4)
    monkeypatch.setattr("mra_mm.own_data.detector_recipe.MANY_IMAGES", 3)
    cfg = init(tmp_path / "d", machine=SERVER)
    assert (cfg.model.backbone.depth, cfg.model.roi_head.mask_head) == (50, None)
    assert not cfg.train_dataloader.dataset.pipeline[1].with_mask
    assert cfg.param_scheduler[0].end < cfg.param_scheduler[1].milestones[0] < cfg.train_cfg.max_iters
    assert gpu_steps(100_170) == 90_000


@pytest.mark.parametrize("annotated_as", ["shown", "stored"])
@pytest.mark.parametrize("form", ["polygon", "rle"])
def test_masks_line_up_with_a_turned_photograph(init, tmp_path, annotated_as, form):
    from mmdet.registry import DATASETS
    from mmengine.registry import DefaultScope

    file = write_coco(tmp_path / "d/a.json", tmp_path / "d", [[1]], {1: "a"})
    pixels, exif = np.zeros((48, 64), np.uint8), Image.Exif()
    pixels[8:24, 8:32], exif[0x0112] = 255, 6
    Image.fromarray(np.rot90(pixels) if annotated_as == "shown" else pixels).save(tmp_path / "d/0.jpg", exif=exif)
    rle = coco_mask.encode(np.asfortranarray(pixels // 255))
    mask = [[8, 8, 32, 8, 32, 24, 8, 24]] if form == "polygon" else dict(rle, counts=rle["counts"].decode())
    edit_json(file, lambda content: content["annotations"][0].update(bbox=[8, 8, 24, 16], segmentation=mask))
    dataset = init(file, "--val", file).train_dataloader.dataset
    with DefaultScope.overwrite_default_scope("mmdet"):
        item = DATASETS.build(dataset)[0]
    bright, drawn = item["inputs"][0] > 127, torch.tensor(item["data_samples"].gt_instances.masks.to_ndarray()[0]) > 0
    assert (bright & drawn).sum() > 0.9 * (bright | drawn).sum()


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.JPG"), ("CMYK", "a.jpg"), ("RGBA", "a.png"), ("P", "a.png"), ("LA", "a.png"), ("CMYK", "a.tif")],
)
def test_any_colour_mode_gives_the_colours_that_it_shows(tmp_path, mode, name):
    image = Image.new("RGB", (16, 8), (204, 102, 51)).convert(mode)
    image.save(tmp_path / name)
    np.testing.assert_allclose(read_image(str(tmp_path / name))[..., ::-1], image.convert("RGB"), atol=3)


def test_init_writes_nothing_for_bad_data_and_replaces_nothing(command, tmp_path):
    write_classes(tmp_path / "pets", dict(cat=3, dog=3))
    (tmp_path / "pets/dog/broken.jpg").write_text("not an image")
    assert "broken.jpg" in command("init", tmp_path / "pets", fails=True)
    assert not list(Path().iterdir())
    (tmp_path / "pets/dog/broken.jpg").unlink()
    assert "mra-mm train pets.py" in command("init", tmp_path / "pets")
    assert "--force" in command("init", tmp_path / "pets", fails=True)
