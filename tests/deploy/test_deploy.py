import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmengine.config import Config
from PIL import Image
from pycocotools import mask as coco_mask

import mra_mm
from mra_mm.colours import GROUP_COLOURS
from mra_mm.deploy.pictures import draw
from mra_mm.engine import train
from mra_mm.longtail.groups import LVIS_GROUPS
from tests.classification_cases import small_config
from tests.detectors import CLASSES, assert_same_detections, build, make_batch, make_counts, model_config, predictions
from tests.own_data_cases import AWKWARD_NAMES, write_image
from tests.training_cases import detector_config

STOCK_BACKBONE = {
    "model.backbone": dict(_delete_=True, type="ResNet_CIFAR", depth=18, base_channels=8, stem_channels=8),
    "stage2.train_cfg.max_epochs": 1,
}
METHODS = {
    "mra_drs": {},
    "mra_head_drs": {},
    "lws": {},
    "tau_norm": {},
    "ldam_drw": {},
    "erm": {"model.head.type": "LogitAdjustedHead"},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture
def classifier(runs, folders):
    def run(method):
        if not (runs / method).exists():
            options = {key: value for key, value in STOCK_BACKBONE.items() if method == "lws" or "stage2" not in key}
            train(small_config(method, folders, runs / method, **options, **METHODS[method]))
        return runs / method

    return run


@pytest.fixture
def detector(runs, scenes):
    if not (runs / "detector").exists():
        train(
            detector_config(runs / "detector", scenes, steps=2, val_cfg=None, val_dataloader=None, val_evaluator=None)
        )
    return runs / "detector"


def results():
    return json.loads(Path("predictions/predictions.json").read_text())


def test_predict_gives_the_validations_labels(command, classifier, folders):
    run = classifier("lws")
    command("predict", run, folders / "test")
    details = json.loads(max(run.glob("stage2/*/shot_groups.json")).read_text())
    best = [record["classes"][0] for record in results()]
    assert [each["label"] for each in best] == details["predictions"]
    confidence = sum(each["confidence_sum"] for each in details["reliability"])
    assert sum(each["score"] for each in best) == pytest.approx(confidence, rel=1e-4)
    assert {each["name"]: each["group"] for each in results()[0]["classes"]} == {"0": "medium", "1": "few", "2": "few"}
    assert len(list(Path("predictions/pictures").glob("[012]/[01].png"))) == 6


def test_exported_classifiers_give_the_same_scores_without_our_package(command, classifier, folders):
    image, expected = folders / "test/1/0.png", []
    for method in METHODS:
        assert "needs none" in command("export", classifier(method), "--out", method)
        command("predict", classifier(method), image, "--no-pictures")
        expected.append([each["score"] for each in sorted(results()[0]["classes"], key=lambda each: each["label"])])
        checkpoint = torch.load(f"{method}/model.pth")
        assert checkpoint.keys() == {"meta", "state_dict"}
        assert not any("peer" in key for key in checkpoint["state_dict"])
    script = """
import json, sys
sys.modules["mra_mm"] = None
from mmpretrain import ImageClassificationInferencer as Inferencer
found = [Inferencer(f"{name}/config.py", f"{name}/model.pth")(sys.argv[1])[0] for name in sys.argv[2:]]
assert all(each["pred_class"] == str(each["pred_label"]) for each in found)
json.dump([each["pred_scores"].tolist() for each in found], open("stock.json", "w"))
"""
    done = subprocess.run([sys.executable, "-c", script, image, *METHODS], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(Path("stock.json").read_text()), expected, atol=1e-5)


def test_a_backbone_of_ours_is_named(command, folders):
    train(small_config("erm", folders, "run"))
    assert "CifarResNet" in command("export", "run", "--stock", fails=True)
    assert not Path("exported").exists()
    assert "needs mra_mm for CifarBlock, CifarResNet" in command("export", "run")
    assert "--force" in command("export", "run", fails=True)
    assert [each["name"] for each in mra_mm.load("exported").classes] == ["0", "1", "2"]


@pytest.mark.parametrize("stock", [[], ["--stock"]])
def test_an_exported_detector_runs_in_mmdets_inferencer(command, detector, stock):
    from mmdet.apis import DetInferencer

    image = str(write_image(Path("a.png"), size=(120, 90)))
    command("predict", detector, image, "--min-score", "0.0001")
    ours = results()[0]["detections"]
    command("export", detector, *stock)
    assert ("mra_mm" in Path("exported/config.py").read_text()) == (not stock)
    assert not any(".rml." in key for key in torch.load("exported/model.pth")["state_dict"])
    inferencer = DetInferencer("exported/config.py", "exported/model.pth", show_progress=False)
    found = inferencer(image, out_dir="shown", pred_score_thr=0)["predictions"][0]
    assert len(ours) == 10
    assert [inferencer.model.dataset_meta["classes"][label] for label in found["labels"]] == [r["name"] for r in ours]
    np.testing.assert_allclose(found["scores"], [record["score"] for record in ours], rtol=1e-3)
    boxes = np.array(found["bboxes"])
    np.testing.assert_allclose(np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], [r["bbox"] for r in ours], atol=0.02)
    masks = [coco_mask.decode(each) for each in (found["masks"], [record["segmentation"] for record in ours])]
    assert np.not_equal(*masks).sum() <= 0.01 * masks[0].sum()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cascade_mask_rcnn_r50_mra", None),
        ("mask_rcnn_r50_seesaw_mra", ["--stock"]),
        ("mask_rcnn_r50_norcal", []),
        ("mask_rcnn_r50_eqlv2", []),
    ],
)
def test_other_detectors_keep_their_detections(command, name, options):
    from mra_mm.engine import load_config

    if options is None:
        options, cfg = ["--stock"], load_config(f"mra_mm::lvis/{name}.py", dict(num_classes=CLASSES)).model
        narrow = model_config()
        cfg.update({key: narrow[key] for key in ("backbone", "neck", "rpn_head", "test_cfg")})
        cfg.roi_head.update(
            {key: narrow.roi_head[key] for key in ("bbox_roi_extractor", "mask_roi_extractor", "mask_head")}
        )
        for head in cfg.roi_head.bbox_head:
            head.update(in_channels=16, fc_out_channels=32)
    else:
        cfg = model_config(name)
    counts = make_counts(np.geomspace(1000, 1, CLASSES).round())
    model = build(cfg, counts)
    torch.save(dict(state_dict=model.state_dict(), meta=dict(mra_mm=dict(counts=counts.to_dict()))), "a.pth")
    Config(dict(default_scope="mmdet", model=cfg, test_dataloader=dict(dataset=dict(pipeline=[])))).dump("a.py")
    command("export", "a.pth", *options)
    exported = build(Config.fromfile("exported/config.py").model, make_counts([1] * CLASSES))
    exported.load_state_dict(torch.load("exported/model.pth")["state_dict"])
    assert_same_detections(predictions(exported, make_batch()), predictions(model, make_batch()))


def test_a_corrupt_image_is_named_and_the_others_are_kept(command, classifier):
    write_image(Path("in/é a.JPG"))
    Path("in/broken.png").write_text("not an image")
    Path("in/.DS_Store").touch()
    for _ in range(2):  # the second time, the first one's pictures lie in the folder too
        assert "broken.png is not a readable image" in command("predict", classifier("erm"), ".", fails=True)
        assert [sorted(record) for record in results()] == [["error", "image"], ["classes", "height", "image", "width"]]
    assert "written over" in command("predict", classifier("erm"), "predictions/pictures", fails=True)


def test_pictures_stay_in_the_output_folder(command, classifier, tmp_path):
    for name in ("a/x.png", "b/x.png"):
        write_image(tmp_path / name)
    before = set(tmp_path.rglob("*.png"))
    command("predict", classifier("erm"), "../a/x.png", tmp_path / "b")
    assert set(tmp_path.rglob("*.png")) - before == {Path.cwd() / f"predictions/pictures/{name}/x.png" for name in "ab"}


def test_the_config_inside_a_checkpoint_never_runs(command, classifier, folders):
    checkpoint, text = torch.load(classifier("erm") / "epoch_1.pth"), "open('ran', 'w')"
    checkpoint["meta"].update(cfg=text, config=text)
    checkpoint["message_hub"]["runtime_info"]["cfg"] = text
    torch.save(checkpoint, "a.pth")
    assert "--config" in command("predict", "a.pth", folders / "test", fails=True)
    (other,) = classifier("ldam_drw").glob("*.py")
    assert "does not fit" in command("export", "a.pth", "--config", other, fails=True)
    shutil.copy(*classifier("erm").glob("*.py"), ".")
    command("export", "a.pth")
    assert not Path("ran").exists()
    assert b"'ran'" not in Path("exported/model.pth").read_bytes()


def test_detections_take_their_groups_colour_where_their_mask_is():
    mask = np.zeros((200, 400), np.uint8, order="F")
    mask[100:150, 250:380] = 1
    records = [
        dict(name=AWKWARD_NAMES[2], score=0.9, group="rare", bbox=[10, 10, 100, 100]),
        dict(name="a\nb", score=0.8, group="frequent", bbox=[240, 50, 150, 110], segmentation=coco_mask.encode(mask)),
    ]
    picture = draw(cv2.cvtColor(np.zeros_like(mask, order="C"), cv2.COLOR_GRAY2BGR), records, LVIS_GROUPS)
    rare, _, frequent = (Image.new("RGB", (1, 1), colour).getpixel((0, 0)) for colour in GROUP_COLOURS)
    assert (picture.getpixel((10, 80)), picture.getpixel((240, 120))) == (rare, frequent)
    assert picture.getpixel((300, 120))[2] > 50
    assert picture.getpixel((300, 90)) == (0, 0, 0)
