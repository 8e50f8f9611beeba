import json
import shutil
import subprocess
import sys
import unicodedata

import pytest
from PIL import Image

from mra_mm.cli import COMMANDS, main
from tests.own_data_cases import edit_json, write_classes, write_coco, write_image

SIZES = {"crème brûlée": 4, "sea, lion": 2, "train": 3}
CATEGORIES = {0: "cat", 3: "dog", 9: "emu"}
CONTENTS = [[0, 0, 3], [0], [9], [0, 3]]


@pytest.fixture
def inspect(command, capsys):
    def run(*arguments):
        capsys.readouterr()
        code, summary = main(["inspect", *map(str, arguments), "--json"]), json.loads(capsys.readouterr().out)
        assert code == any(each["fatal"] for each in summary["problems"])
        return summary

    return run


def counts(summary, key="count"):
    return {each["name"]: each[key] for each in summary["classes"]}


def messages(summary, fatal):
    return "\n".join(each["message"] for each in summary["problems"] if each["fatal"] == fatal)


def test_class_folders_with_strays_and_a_class_missing_from_val(inspect, tmp_path):
    write_classes(tmp_path / "d/Train", {"10": 101, "2": 20, "1": 19})
    write_classes(tmp_path / "d/valid", {"10": 1, "1": 2}, seed=1)
    (tmp_path / "d/Train/2/0.png").rename(tmp_path / "d/Train/2/a b.PNG")
    for stray in (".DS_Store", "Train/.DS_Store", "Train/2/Thumbs.db", "Train/2/notes.txt", "info.json", "README.txt"):
        (tmp_path / "d" / stray).write_text('{"about": "see 1.jpg"}\n\nand\nmore')
    summary = inspect(tmp_path / "d")
    assert summary["classes"] == [
        dict(name="1", count=19, group="few", val_count=2),
        dict(name="2", count=20, group="medium", val_count=0),
        dict(name="10", count=101, group="many", val_count=1),
    ]
    assert summary["imbalance"] == 101 / 19
    assert [each["message"].rpartition(": ")[2] for each in summary["problems"]] == ["'2/notes.txt'", "'2'"]


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("list.txt", "", "{path} {name}\n"),
        ("list.txt", "\ufeffpath label\r\n", "{back}\t{name}\r\n\r\n"),
        ("labels.csv", "\ufeffimage,class\n", '"{path}","{name}"\n'),
        ("labels.csv", "My animals;;\n;;\nLabel;File;\n", "{nfd};{back};\r\n"),
        ("labels.CSV", "id,Class name,file,width\n", '7, "{name}", "{path}", 24\n'),
        ("labels.tsv", "", "{name}\t{path}\r"),
    ],
)
def test_lists_and_tables_give_what_the_folders_give(inspect, tmp_path, name, header, line):
    records = write_classes(tmp_path / "d/images", SIZES)
    rows = [
        line.format(path=path, back=path.replace("/", "\\"), name=label, nfd=unicodedata.normalize("NFD", label))
        for path, label in records
    ]
    (tmp_path / "d" / name).write_bytes((header + "".join(rows)).encode())
    expected = inspect(tmp_path / "d/images")
    assert counts(expected) == SIZES
    assert [each["message"].rpartition(" score ")[2] for each in expected["problems"]] == ["(1): 'sea, lion'"]
    for data in (tmp_path / "d", tmp_path / "d" / name):
        summary = inspect(data)
        assert (summary["classes"], summary["problems"]) == (expected["classes"], expected["problems"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,a,b\nx.jpg,1,2\n", "several columns"),
        ("x.jpg,cat\n,dog\ny.jpg,cat\n", "line 2"),
        ("x.jpg 1\ny.jpg 1 2\n", "line 2"),
        ("code,breed\n0a1b,pug\n", "lists no image"),
    ],
)
def test_an_ambiguous_table_is_refused(command, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    assert message in command("inspect", tmp_path / "labels.csv", fails=True)


@pytest.mark.parametrize(
    ("file", "images"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("{}/_annotations.coco.json", "{}"),
        ("annotations/{}.json", "images/{}"),
        ("{}/labels.json", "{}/data"),
    ],
)
def test_coco_layouts_with_other_ids_in_val(inspect, tmp_path, file, images):
    root = tmp_path / "my data é"
    write_coco(root / file.format("train"), root / images.format("train"), CONTENTS, CATEGORIES)
    write_coco(root / file.format("val"), root / images.format("val"), [[1], [1, 2], []], {1: "emu", 2: "cat"}, seed=1)
    summary = inspect(root)
    assert [summary[split]["root"] for split in ("train", "val")] == [
        str(root / images.format(s)) for s in ("train", "val")
    ]
    assert counts(summary) == dict(cat=3, dog=2, emu=1)
    assert counts(summary, "instances") == dict(cat=4, dog=2, emu=1)
    assert counts(summary, "val_count") == dict(cat=1, dog=0, emu=2)
    assert "without annotations (1): '2.jpg'" in messages(summary, fatal=False)
    assert not messages(summary, fatal=True)


def test_bad_images_of_a_classifier_are_named(inspect, tmp_path):
    write_classes(tmp_path / "d/train", dict(cat=3, Cat=1, dog=3))
    write_classes(tmp_path / "d/val", dict(cat=1, dgo=1), seed=1)
    cut = write_image(tmp_path / "d/train/dog/cut.jpg", size=(200, 200))
    cut.write_bytes(cut.read_bytes()[:5000])
    shutil.copy(tmp_path / "d/train/cat/1.png", tmp_path / "d/val/cat/copy.png")
    shutil.copy(tmp_path / "d/train/cat/2.png", tmp_path / "d/train/dog/torn.png")
    summary = inspect(tmp_path / "d")
    assert "cut.jpg" in messages(summary, fatal=True)
    assert "training lacks (1): 'dgo'" in messages(summary, fatal=True)
    for expected in ("copy.png", "torn.png", "same name (2): 'Cat', 'cat'", "one training image (1): 'Cat'"):
        assert expected in messages(summary, fatal=False)


def test_bad_images_of_a_detector_are_named_but_a_turned_one_is_fine(inspect, tmp_path):
    file = write_coco(tmp_path / "d/a.json", tmp_path / "d", CONTENTS, CATEGORIES)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (48, 64)).save(tmp_path / "d/0.jpg", exif=exif)
    Image.new("RGB", (48, 64)).save(tmp_path / "d/1.jpg")
    edit_json(file, lambda content: content["annotations"][4].update(bbox=[70, 0, 5, 5]))
    summary = inspect(file)
    assert messages(summary, fatal=True).endswith(f"line up (1): '{tmp_path}/d/1.jpg'")
    assert "left out of training (1): '2.jpg'" in messages(summary, fatal=False)
    (tmp_path / "d/3.jpg").unlink()
    assert "1 of 4 images are missing" in messages(inspect(file), fatal=True)


def test_what_cannot_be_told_apart_is_refused(command, tmp_path):
    for folder in ("a", "b"):
        write_coco(tmp_path / "d/labels.json", tmp_path / "d" / folder, CONTENTS, CATEGORIES)
    assert "--images" in command("inspect", tmp_path / "d", fails=True)
    assert "No problems" not in command("inspect", tmp_path / "d", "--images", tmp_path / "d/b")  # emu has one image
    shutil.copy(tmp_path / "d/labels.json", tmp_path / "d/other.json")
    assert "could be the training set" in command("inspect", tmp_path / "d", fails=True)
    write_classes(tmp_path / "flat", dict(train=2, val=2))
    assert "no class folders inside" in command("inspect", tmp_path / "flat", fails=True)


def test_lvis_groups_are_the_files_own(inspect, real_data):
    file = real_data / "lvis/lvis_v0.5_val_64.json"
    summary, content = inspect(file), json.loads(file.read_text())
    assert [each["group"][0] for each in summary["classes"]] == [each["frequency"] for each in content["categories"]]
    assert sum(counts(summary).values()) == len({(a["image_id"], a["category_id"]) for a in content["annotations"]})
    assert not messages(summary, fatal=True)


def test_help_and_inspect_import_no_torch(tmp_path):
    write_classes(tmp_path, SIZES)
    script = f"""
import contextlib, sys
from mra_mm.cli import main
for command in {[[], *([name] for name in COMMANDS)]}:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
assert "numpy" not in sys.modules
assert main(["inspect", sys.argv[1]]) == 0 and not {{"torch", "mmengine", "cv2"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("usage: mra-mm") == len(COMMANDS) + 1
