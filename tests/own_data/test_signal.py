"""A config from `init` keeps what tells the classes apart, and every command prepares an image alike."""

import json
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image

import mra_mm
from mra_mm.engine import ReadPixels, train
from mra_mm.formats.images import Reading, read_image
from mra_mm.own_data.machine import Machine
from mra_mm.own_data.pixel_survey import choose_reading
from tests.format_cases import Picture, as_coco, write
from tests.own_data_cases import edit_json, write_classes, write_coco, write_image

TINY = {"train_cfg.max_epochs": 2}


def arrow(label, noise):
    return (np.tile(np.arange(16), (16, 1))[:, :: 1 - 2 * label] * 15 + noise).astype(np.uint8)


def tall(label, noise):
    return np.vstack([np.full((16, 16), 250 * label), *[noise] * 4]).astype(np.uint8)


def ink(label, noise):
    return np.dstack([0 * noise] * 3 + [200 * label + noise]).astype(np.uint8)


KINDS = dict(
    arrow=arrow,
    tall=tall,
    ink=ink,
    grey16=lambda label, noise: (190 * label + noise).astype(np.uint16),
    colour16=lambda label, noise: np.dstack([190 * label + noise] * 3).astype(np.uint16),
    float=lambda label, noise: (0.006 * label + noise / 10_000).astype(np.float32),
)


def write_kind(kind):
    random = np.random.default_rng(0)
    for part, label, index in np.ndindex(2, 2, 4):
        (folder := Path("d", ("train", "val")[part], "ab"[label])).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            f"{folder}/{index}.{'tif' if kind == 'float' else 'png'}",
            KINDS[kind](label, random.integers(20, size=(16, 16))),
        )


@pytest.mark.parametrize("memory", [10**10, 1], ids=["in_memory", "streamed"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_classes_still_differ_when_they_reach_the_network(init, kind, memory):
    write_kind(kind)
    cfg = init("d", machine=Machine(1, memory), **TINY)
    cfg.train_dataloader.update(num_workers=0, persistent_workers=False, pin_memory=False)
    runner, seen = mra_mm.engine.LongTailRunner.from_cfg(cfg), [[], []]
    for batch in (runner.model.data_preprocessor(batch, True) for _ in range(10) for batch in runner.train_dataloader):
        samples = batch["data_samples"]
        for image, label in zip(
            batch["inputs"], samples if torch.is_tensor(samples) else [s.gt_label for s in samples], strict=True
        ):
            seen[label].append(image[0, 4:7, 8:24].mean())
    first, second = (torch.stack(each) for each in seen)
    assert first.max() < second.min() - 0.5 or second.max() < first.min() - 0.5


@pytest.mark.parametrize("kind", ["tall", "ink", "grey16", "float"])
def test_validation_test_predict_and_an_export_prepare_an_image_alike(init, kind):
    write_kind(kind)
    run, files = mra_mm.train(init("d", **TINY)), sorted(Path("d/val").glob("*/*"))
    details = json.loads(next(run.glob("*/shot_groups.json")).read_text())
    model, exported = mra_mm.load(run), mra_mm.export(run)
    best = [record["classes"][0]["score"] for record in model.predict(files)]
    assert sum(best) == pytest.approx(sum(each["confidence_sum"] for each in details["reliability"]), rel=1e-5)
    for other, inputs in (
        (mra_mm.load(exported), files),
        (model, map(Image.open, files)),
        (model, (np.asarray(Image.open(f)) for f in files)),
    ):
        assert [record["classes"][0]["score"] for record in other.predict(inputs)] == pytest.approx(best, rel=1e-4)
    assert mra_mm.test(exported, "d/val")["shots/ece"] == pytest.approx(details["metrics"]["ece"], rel=1e-4)
    assert ("mra_mm.classification" in (exported / "config.py").read_text()) == (kind != "tall")


def test_a_caller_that_has_dropped_the_signal_is_refused_and_one_with_the_path_reads_it_again(tmp_path):
    cv2.imwrite(path := str(tmp_path / "a.png"), np.array([[0, 100, 400]], np.uint16))
    step = ReadPixels(value_range=(0, 200))
    assert step(dict(img_path=path))["img"][0, :, 0].tolist() == [0, 128, 255]
    with pytest.raises(mra_mm.UserError, match="already dropped"):
        step(dict(img=read_image(path)))


def test_the_background_contrasts_with_the_ink_and_a_hot_pixel_does_not_set_the_scale(tmp_path):
    def reading(*images):
        paths = [str(tmp_path / f"{index}.png") for index in range(len(images))]
        assert all(map(cv2.imwrite, paths, images))
        return choose_reading(paths)

    black, white = (np.dstack([np.full((9, 9), grey)] * 3 + [255 * np.eye(9)]).astype(np.uint8) for grey in (0, 255))
    assert [reading(*inks).background for inks in ([black], [white], [black, white])] == [255, 0, 128]
    assert reading(np.full((9, 9, 4), 255, np.uint8)) == Reading()
    dim = np.random.default_rng(0).integers(100, 201, (100, 100)).astype(np.uint16)
    dim[0, 0] = 65_535
    assert reading(dim).value_range == (100, 500)


@pytest.mark.parametrize("machine", [Machine(1, 10**10), Machine(8, 10**11, 10**10)], ids=["cpu", "gpu"])
def test_a_detector_reads_deep_images_is_not_mirrored_and_keeps_enough_detections(init, machine):
    crowded = Picture("a", (320, 160), [(0, 16 * (i % 20), 16 * (i // 20), 14, 14) for i in range(200)])
    root = as_coco(Path("d"), dict(train=[crowded, Picture("b", (320, 160), [])], val=[crowded]))
    for file in root.glob("*/*.png"):
        cv2.imwrite(str(file), np.tile(np.arange(320, dtype=np.uint16), (160, 1)))
    cfg = init(root, machine=machine)
    with DefaultScope.overwrite_default_scope("mmdet"):
        training, *others = (DATASETS.build(cfg[f"{part}_dataloader"].dataset) for part in ("train", "val", "test"))
    assert len(training) == 2 and not any(training[0]["data_samples"].flip for _ in range(12))
    assert all(each[0]["inputs"].max() > 150 for each in (training, *others))
    assert (
        cfg.model.test_cfg.rcnn.max_per_img
        == cfg.val_evaluator.max_detections
        == cfg.test_evaluator.max_detections
        == 300
    )
    assert [
        step.flip_prob
        for step in init(root, "--mirror", machine=machine).train_dataloader.dataset.pipeline
        if "flip_prob" in step
    ] == [0.5]


@pytest.mark.parametrize("form", ["polygon", "bitmap"])
def test_an_object_without_a_mask_trains_the_boxes_and_not_the_masks(form):
    from tests.detectors import build, losses_and_gradients, make_batch, model_config

    model, batch = build(model_config()), make_batch(objects=(2, 0), bitmaps=form == "bitmap")
    truth = batch["data_samples"][0].gt_instances
    truth.labels = torch.tensor([3, 7])
    truth.masks.masks[1] = 0 if form == "bitmap" else [np.full(6, 5.0)]
    gradients = losses_and_gradients(model, batch)[1]
    assert gradients["roi_head.mask_head.conv_logits.bias"].nonzero().flatten().tolist() == [3]
    assert gradients["roi_head.bbox_head.fc_reg.bias"].view(-1, 4).any(1).nonzero().flatten().tolist() == [3, 7]


def test_init_keeps_such_objects_and_leaves_a_placeholder_out(init):
    file = write_coco(Path("d/a.json"), Path("d"), [[1, 2], [1, 1]] * 3, {0: "all", 1: "nut", 2: "bolt"})

    def change(content):
        content["categories"] = [
            dict(each, supercategory="all" if each["id"] else "none") for each in content["categories"]
        ]
        content["annotations"] = [
            each | (dict(segmentation=[]) if each["category_id"] == 2 else {}) for each in content["annotations"]
        ]

    edit_json(file, change)
    cfg = init(file, "--val", file)
    cfg.train_dataloader.dataset.pipeline[-2].update(zoom_in_prob=1, zoom_in=(1.5, 1.5), zoom_out_prob=0, crop_prob=0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build(cfg.train_dataloader.dataset)
    assert dataset.metainfo["classes"] == ("nut", "bolt") and cfg.model.roi_head.mask_head.num_classes == 2
    assert all(1 in dataset[0]["data_samples"].gt_instances.labels for _ in range(20))


def test_predict_reads_avif_and_heic_and_names_every_other_file(command, capsys, init):
    write_classes(Path("d"), dict(a=5, b=5))
    run, photo = mra_mm.train(init("d", **TINY)), Image.open(write_image(Path("in/a.png")))
    photo.save("in/b.AVIF")
    pillow_heif.from_pillow(photo).save("in/c.heic")
    others = [write(Path(f"in/{index}.dcm"), "x").name for index in range(15)]
    records = mra_mm.predict(run, "in")
    assert [(each["image"], each["width"]) for each in records] == [
        (f"in/{name}", 24) for name in ("a.png", "b.AVIF", "c.heic")
    ]
    said = capsys.readouterr().err
    assert all(f"in/{name}" in said for name in others)


def test_a_stored_run_keeps_the_class_names_that_it_was_trained_with(init):
    """Release 0.1.0 read 07 as 7, merged the two, and took #N/A for a class."""
    paths = [path for path, _ in write_classes(Path("d/images"), dict(x=12))]

    def label(*names):
        write(
            Path("d/labels.csv"), "".join(f"{path},{names[index % len(names)]}\n" for index, path in enumerate(paths))
        )

    label("7", "7", "42", "x")
    train(cfg := init("d/labels.csv", "--val", "d/labels.csv", **TINY))
    checkpoint = torch.load(file := Path(cfg.work_dir, "epoch_2.pth"))
    checkpoint["meta"]["mra_mm"]["counts"]["names"] = names = ("7", "42", "#N/A")
    torch.save(checkpoint, file)
    label("7", "7", "42", "#N/A")
    before = mra_mm.test(cfg.work_dir)
    label("07", "7", "0042", "#N/A")
    assert mra_mm.test(cfg.work_dir) == mra_mm.test(cfg.work_dir, "d/labels.csv") == before
    cfg.train_cfg.max_epochs = 3
    assert mra_mm.load(mra_mm.train(cfg, resume=True)).classes[2]["name"] == names[2]
