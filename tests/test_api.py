"""The functions at the top of the package, and `mra-mm test RUN [DATA]`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.registry import DefaultScope
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import mra_mm
from tests.classification_cases import small_config, write_folders
from tests.own_data_cases import edit_json, write_classes, write_coco, write_image
from tests.training_cases import ROOT, detector_config, run_tool, write_config


@pytest.fixture(scope="module")
def classifier(tmp_path_factory, folders):
    folder = tmp_path_factory.mktemp("classifier")
    return mra_mm.train(write_config(small_config("lws", folders, folder / "run", epochs=6), folder / "lws"))


@pytest.fixture(scope="module")
def detector(tmp_path_factory, scenes):
    options = {"train_dataloader.batch_size": 8, "default_hooks.checkpoint.interval": 100}
    return mra_mm.train(detector_config(tmp_path_factory.mktemp("detector"), scenes, steps=60, **options))


def python(code, *arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


BOTH = """
import json, sys
{first}
import numpy as np, mra_mm
from PIL import Image
image, *runs = sys.argv[1:]
models = [mra_mm.load(run) for run in runs]
inputs = [image, Image.open(image), np.asarray(Image.open(image))]
print(json.dumps({{model.task: model.predict(inputs, min_score=0) for model in models}}))
"""


@pytest.mark.parametrize(("first", "order"), [("", 1), ("", -1), ("import mmengine.runner, mmpretrain.models", -1)])
def test_one_process_predicts_with_a_classifier_and_a_detector(command, classifier, detector, first, order):
    image = write_image(Path("a.png"), size=(70, 50))
    found = json.loads(python(BOTH.format(first=first), image, *[classifier, detector][::order]))
    for task, run, key in (("classification", classifier, "classes"), ("detection", detector, "detections")):
        command("predict", run, image, "--min-score", 0, "--no-pictures")
        (written,) = json.loads(Path("predictions/predictions.json").read_text())
        assert written[key]
        assert found[task] == [written, written | dict(image=None), written | dict(image=None)]


def test_inspect_and_evaluate_never_import_torch(tmp_path):
    file = write_coco(tmp_path / "a.json", tmp_path, [[1], [1, 2]], {1: "a", 2: "b"})
    code = """
import json, sys, mra_mm
truth = json.load(open(sys.argv[1]))
results = [dict(each, score=1) for each in truth["annotations"]]
print(mra_mm.__version__, mra_mm.inspect(sys.argv[1])["train"]["instances"], mra_mm.evaluate(truth, results)["AP"])
assert not {"torch", "mmengine", "mmcv"} & set(sys.modules)
"""
    version, instances, ap = python(code, file).split()
    assert re.fullmatch(r"\d+\.\d+\.\d+", version) and (instances, float(ap)) == ("3", pytest.approx(1))


def test_inspect_runs_without_opencv(tmp_path):
    write_classes(tmp_path, dict(a=2, b=2))
    (tmp_path / "a/0.png").write_bytes((tmp_path / "a/0.png").read_bytes()[:200])
    code = "import sys; sys.modules['cv2'] = None; import mra_mm; print(mra_mm.inspect(sys.argv[1])['problems'])"
    assert re.search(r"corrupt.*\(1\).*a/0\.png", python(code, tmp_path))


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_evaluate_takes_objects_as_it_takes_files(command, iou_type):
    file = write_coco(Path("a.json"), Path(), [[1, 2], [1], [2]], {1: "a", 2: "b"})
    truth, records = COCO(file), []
    for each in truth.dataset["annotations"][1:]:
        mask = coco_mask.encode(np.asfortranarray(np.roll(truth.annToMask(each), 2, 0)))
        box, score = coco_mask.toBbox(mask), torch.tensor(0.5) + each["id"] / 8
        records.append(dict(each, image_id=np.int64(each["image_id"]), bbox=box, score=score, segmentation=mask))
    Path("r.json").write_text(json.dumps(records, default=lambda v: v.decode() if isinstance(v, bytes) else v.tolist()))
    printed = json.loads(command("evaluate", file, "r.json", "--iou-type", iou_type, "--json", "--per-class"))
    assert 0 < printed["AP"] < 1
    for annotations in (file, truth, json.loads(file.read_text())):
        assert mra_mm.evaluate(annotations, records, iou_type=iou_type, per_class=True) == printed
    assert isinstance(records[0]["segmentation"]["counts"], bytes)  # the caller's records are left alone
    with pytest.raises(mra_mm.UserError, match=r"the results: results\[0\].*score"):
        mra_mm.evaluate(file, [dict(records[0], score=float("nan"))])


def test_the_functions_give_what_their_commands_print_and_print_nothing(command, capsys, folders, classifier):
    assert mra_mm.inspect(folders) == json.loads(command("inspect", folders, "--json"))
    assert mra_mm.test(classifier) == json.loads(command("test", classifier, "--json"))
    DefaultScope.get_instance("theirs", scope_name="mmdet")
    assert mra_mm.init(str(folders), "a.py", minutes=1) == Path("a.py")
    assert mra_mm.export(str(classifier)) == Path("exported")
    assert mra_mm.write_report(classifier, csv="a.csv") == Path("report.html")
    assert len(mra_mm.predict("exported", folders / "test")) == 6
    mra_mm.test("exported", folders)
    assert capsys.readouterr().out == ""
    assert DefaultScope.get_current_instance().scope_name == "mmdet"


def test_mistakes_are_user_errors(command, classifier, detector, folders):
    Path("file").touch()
    write_classes(Path("other"), {"0": 1, "wren": 1})
    model = mra_mm.load(classifier)
    mistakes = {
        "no checkpoint at nowhere": lambda: mra_mm.load("nowhere"),
        "file.*File exists": lambda: mra_mm.write_report(classifier, "file/report.html"),
        "one of balanced-softmax": lambda: mra_mm.init(folders, method="best"),
        "iou_type is": lambda: mra_mm.evaluate({}, [], "box"),
        "no image or folder": lambda: model.predict("nowhere.png"),
        "This is float64": lambda: model.predict(np.zeros((8, 8, 3))),
        r"This is uint8 \(3, 8, 8\)": lambda: model.predict(np.zeros((3, 8, 8), np.uint8)),
        "not a Tensor": lambda: model.predict(torch.zeros(3, 8, 8)),
        "wren is not one of the 3 training classes": lambda: mra_mm.test(classifier, "other"),
        "is for classification, but": lambda: mra_mm.test(detector, folders),
        "names no test set": lambda: mra_mm.test(mra_mm.export(classifier)),
        "give its checkpoint next": lambda: mra_mm.test("mra_mm::demo/digits_erm.py"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(mra_mm.UserError, match=message):
            mistake()


def test_a_bad_image_met_by_a_loader_worker_is_one_line(command, classifier, folders):
    shutil.copytree(folders / "test", "new")
    Path("new/1/0.png").write_text("no image")
    message = command("test", classifier, "new", "--cfg-options", "test_dataloader.num_workers=1", fails=True)
    assert message.splitlines()[-1].startswith("mra-mm: ") and "Traceback" not in message


def test_arrays_are_rgb_unless_told_and_pillow_images_are_turned(command, detector):
    model, rgb = mra_mm.load(detector), np.asarray(Image.open(write_image(Path("a.png"), size=(70, 50))))
    (expected,) = model.predict(rgb, min_score=0)
    assert (
        model.predict(rgb[..., ::-1], min_score=0, bgr=True) == [expected] != model.predict(rgb[..., ::-1], min_score=0)
    )
    assert model.predict(np.stack([rgb, rgb]), min_score=0) == [expected] * 2
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(rgb)).save("turned.png", exif=exif)
    assert model.predict(Image.open("turned.png"), min_score=0) == [expected]


def test_a_classifier_is_scored_on_other_data_as_its_predictions_say(command, classifier, folders):
    own, page = mra_mm.test(classifier), mra_mm.write_report(classifier).read_text()
    assert mra_mm.test(classifier, folders) == pytest.approx(own)  # the folder's test part is the run's own
    # Another format and order, without the first class, and with images of two sizes.
    small, large = write_folders(Path("small"), [0, 3, 4]), write_folders(Path("large"), [0, 2, 1], side=14)
    files = sorted([*small.glob("train/*/*.png"), *large.glob("train/*/*.png")], reverse=True)
    names = ["2" if index % 3 == 0 else file.parent.name for index, file in enumerate(files)]
    Path("list.csv").write_text("".join(f"{file},{name}\n" for file, name in zip(files, names, strict=True)))
    right = np.array([each["classes"][0]["name"] for each in mra_mm.load(classifier).predict(files)]) == names
    per_class = [right[np.array(names) == name].mean() for name in "12"]
    for run in (classifier, mra_mm.export(classifier), max(classifier.glob("stage2/*.pth"))):
        scores = json.loads(command("test", run, "list.csv", "--json"))
        assert scores["shots/top1"] == pytest.approx(100 * right.mean())
        assert scores["shots/mean_class"] == scores["shots/few"] == pytest.approx(100 * np.mean(per_class))
        assert "shots/medium" not in scores
    assert 0 < right.mean() < 1
    assert mra_mm.write_report(classifier).read_text() == page


def test_a_first_stages_checkpoint_is_scored_with_its_own_model(classifier):
    validated = json.loads(min(classifier.glob("*/shot_groups.json")).read_text())["metrics"]
    assert mra_mm.test(classifier / "epoch_6.pth") == {f"shots/{key}": value for key, value in validated.items()}


def test_a_detector_is_scored_on_a_file_that_numbers_its_classes_otherwise(command, detector, scenes):
    own = mra_mm.test(detector)
    assert own["lvis/bbox_AP50"] > 0 and "lvis/segm_APr" in own
    source = shutil.copytree(next(scenes.glob("scenes_40_21_*_0")), Path("copy"))

    def renumber(content):
        for record, key in (
            (each, key)
            for part, key in dict(categories="id", annotations="category_id").items()
            for each in content[part]
        ):
            record[key] = 100 - record[key]
        for image in content["images"]:
            image.update({key: [100 - id_ for id_ in ids] for key, ids in image.items() if key.endswith("_ids")})

    edit_json(source / "annotations/val.json", renumber)
    assert mra_mm.test(detector, source) == pytest.approx(own)
    assert mra_mm.test(mra_mm.export(detector), source / "annotations/val.json") == pytest.approx(own)


def test_two_ranks_print_one_json_object(classifier, folders):
    done = run_tool("dist_test.sh", classifier, folders, 2, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == pytest.approx(mra_mm.test(classifier, folders))


@pytest.mark.parametrize("size", [(1, 20_000), (20_000, 1), (1, 1)])
def test_a_strip_of_an_image_is_predicted_on(classifier, detector, size):
    for run in (classifier, detector):
        (record,) = mra_mm.load(run).predict(np.zeros((*size, 3), np.uint8))
        assert (record["height"], record["width"]) == size
    (record,) = mra_mm.load(detector).predict(np.zeros((*size, 3), np.uint8), min_score=0)
    for each in record["detections"]:
        x, y, width, height = each["bbox"]
        assert x + width < size[1] + 0.02 and y + height < size[0] + 0.02 and each["segmentation"]["size"] == [*size]
