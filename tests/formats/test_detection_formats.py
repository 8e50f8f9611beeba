"""YOLO, Pascal VOC and tables of boxes give what COCO gives."""

import contextlib
import io
import json
import shutil
import tempfile
from pathlib import Path

import hotcoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import mra_mm
from mra_mm.formats.data_set import read_data
from tests.format_cases import (
    NAMES,
    WRITERS,
    Picture,
    as_csv,
    as_voc,
    as_yolo,
    boxes_of,
    coco_content,
    draw,
    expected_boxes,
    random_parts,
    voc_xml,
    write,
)

PARTS = random_parts(0)


def assert_reads_as(data, parts=PARTS, **options):
    found = read_data(data, **options)
    assert [boxes_of(split) for split in found.splits] == list(map(expected_boxes, parts.values()))
    assert not [each for each in mra_mm.inspect(data, **options)["problems"] if each["fatal"]]
    return found


def notes(data):
    return "\n".join(each["message"] for each in mra_mm.inspect(data)["problems"])


@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_one_set_in_four_formats_gives_the_same_counts_and_scores(seed):
    parts, random = random_parts(seed), np.random.default_rng(seed)
    detections = [
        [
            (label, (np.array(box) + random.normal(0, 2, 4)).clip(1).tolist(), random.random())
            for label, *box in each.boxes * 2
        ]
        for each in parts["val"]
    ]
    predictions = [
        dict(image=f"any/{each.stem}.png", width=each.size[0], height=each.size[1])
        | dict(detections=[dict(name=NAMES[label], bbox=box, score=score) for label, box, score in own])
        for each, own in zip(parts["val"], detections, strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = coco_content(parts["val"]) | dict(info={})
        truth.createIndex()
        flat = [
            dict(image_id=i + 1, category_id=c + 1, bbox=b, score=s)
            for i, own in enumerate(detections)
            for c, b, s in own
        ]
        reference = COCOeval(truth, truth.loadRes(flat), "bbox")
        reference.evaluate(), reference.accumulate(), reference.summarize()
    images = {
        name: sum(any(box[0] == label for box in each.boxes) for each in parts["train"])
        for label, name in enumerate(NAMES)
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, writer in WRITERS.items():
            assert_reads_as(root := writer(Path(folder, name), parts), parts)
            summary, scores = (
                mra_mm.inspect(root, quick=True),
                mra_mm.evaluate(root, predictions, train_annotations=root),
            )
            assert (summary["format"], {each["name"]: each["count"] for each in summary["classes"]}) == (name, images)
            assert [scores[key] for key in ("AP", "AP50", "AP75", "APr")] == pytest.approx(
                reference.stats[[0, 1, 2, 0]]
            )


@pytest.mark.parametrize("name", ["yolo", "voc", "boxes"])
def test_a_format_is_a_data_set_in_a_config_and_goes_through_every_command(command, monkeypatch, name):
    from mra_mm.detection import LongTailDetDataset
    from mra_mm.own_data.machine import Machine

    parts = dict(PARTS, test=[each._replace(stem=f"x{each.stem}") for each in random_parts(1)["val"]])
    root = WRITERS[name](Path("data"), parts)
    file = str(dict(yolo=root / "data.yaml", voc=root, boxes=root / "boxes.csv")[name])
    sets = LongTailDetDataset(ann_file=file), LongTailDetDataset(ann_file=file, test_mode=True)
    assert [Path(each.get_data_info(0)["img_path"]).name for each in sets] == ["t0.png", "v0.png"]

    monkeypatch.setattr(Machine, "here", lambda: Machine(1, 10**10))
    cfg = mra_mm.engine.load_config(mra_mm.init(root), {"model.backbone.init_cfg": None, "param_scheduler": []})
    cfg.train_cfg.max_iters, cfg.model.test_cfg.rpn.max_per_img = 1, 10
    cfg.train_dataloader.dataset.pipeline[-2].short_sides = (64,)
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.pipeline[1].scale = (64, 64)
    run = mra_mm.train(cfg)
    assert "lvis/bbox_AP" in (scores := mra_mm.test(run, out="own.pkl")) and scores == mra_mm.test(run, root)
    assert b"xv0.png" in Path("own.pkl").read_bytes()
    assert "sea lion" in mra_mm.write_report(run).read_text()


class TestYolo:
    def test_roboflows_export_with_a_part_that_is_not_there(self, tmp_path):
        source, root = as_yolo(tmp_path / "source", PARTS), tmp_path / "export"
        for kind, (part, own) in (
            (kind, each) for kind in ("images", "labels") for each in dict(train="train", val="valid").items()
        ):
            shutil.copytree(source / kind / part, root / own / kind)
        write(root / "train/labels/t5.txt", "")
        paths = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        write(root / "data.yaml", f"{paths}\nnc: 4\nnames: {NAMES}\nroboflow:\n  version: 2\n")
        write(root / "README.roboflow.txt", "see t0.png")
        for data in (root, root / "data.yaml"):
            assert_reads_as(data)
        assert "`test` part, '../test/images', that is not there" in notes(root)
        assert_reads_as(root / "valid", dict(train=PARTS["val"]))  # its names are in the file above it

    @pytest.mark.parametrize(
        "text",
        [
            "path: /home/other/datasets/d\ntrain: images/train\nval: images/val\ntest:\n",
            "train: C:\\Users\\me\\d\\images\\train\r\nval: C:\\Users\\me\\d\\images\\val\r\n",
            "\ufeffTrain: [Images/Train]\nValid: ./images/val/\n",
            "train: images/train\rval: images/val\r",
            "path: ../d\ntrain: train.txt\nval: val.txt\n",
        ],
    )
    def test_ways_to_name_the_parts(self, tmp_path, text):
        root = as_yolo(tmp_path / "d", PARTS)
        for part, pictures in PARTS.items():
            write(root / f"{part}.txt", "".join(f"./images/{part}/{each.stem}.png\n\n" for each in pictures))
        write(root / "data.yaml", f"{text}names: {NAMES}")
        assert_reads_as(root)

    @pytest.mark.parametrize(
        "change",
        [
            lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
            lambda text: text.replace(" ", "\t"),
            lambda text: text.replace(" ", ","),
            lambda text: text.replace(" ", ", "),
            lambda text: text.replace(".", ","),
            lambda text: text.replace(".", ",").replace(" ", ";"),
            lambda text: "class x y w h\n# 2 objects\n" + text,
            lambda text: text.replace("\n", " 0.93\n"),
        ],
    )
    def test_label_files_as_people_save_them(self, tmp_path, change):
        for file in list(as_yolo(tmp_path, PARTS).glob("labels/*/*")):
            write(file.with_suffix(".TXT"), change(file.read_text()))
            file.unlink()
        assert_reads_as(tmp_path)

    def test_without_a_yaml_the_names_come_from_classes_txt(self, tmp_path):
        source = as_yolo(tmp_path / "source", PARTS)
        for file in source.glob("*/train/*"):
            write(tmp_path / "flat" / file.name, file.read_bytes())
            write(tmp_path / "studio" / file.parent.parent.name / file.name, file.read_bytes())
        for name in ("flat", "studio"):
            write(tmp_path / name / "classes.txt", "\n".join(NAMES))
            assert_reads_as(tmp_path / name, dict(train=PARTS["train"]))

    def test_polygons_names_that_yaml_would_change_and_a_turned_photograph(self, tmp_path):
        exif = Image.Exif()
        exif[0x0112] = 6
        (tmp_path / "images").mkdir()
        Image.new("RGB", (50, 100)).save(tmp_path / "images/a.jpg", exif=exif)
        write(tmp_path / "labels/a.txt", "1 0.1 0.2 0.5 0.2 0.5 0.6 0.1 0.6\n")
        write(tmp_path / "labels/gone.txt", "")
        write(tmp_path / "d.yml", "train: images\nval: images\nnames: [no, 010]")
        found = read_data(tmp_path)
        annotations = found.train.annotations
        assert (found.val, found.train.names, annotations.size(0)) == (None, ["no", "010"], (50, 100))
        assert (annotations.boxes.tolist(), annotations.areas.tolist()) == ([[10, 10, 40, 20]], [800])
        assert annotations.segmentation(0) == [[10, 10, 50, 10, 50, 30, 10, 30]]
        assert "has the images of another part" in notes(tmp_path) and "'labels/gone.txt'" in notes(tmp_path)

    @pytest.mark.parametrize(
        ("file", "text", "message"),
        [
            ("labels/train/t0.txt", "0 .5 .5 .1 .1\n4 .5 .5 .1 .1", r"t0.txt, line 2: the class is 4.*0 to 3"),
            ("labels/train/t0.txt", "0 20 20 10 10", "line 1: .*fractions.*not pixels"),
            ("labels/train/t0.txt", "0 .5 .5 nan .1", "line 1: .*fractions"),
            ("labels/train/t0.txt", "0 .5 .5 .1", "line 1: .*box or a polygon"),
            ("data.yaml", "train: images/none\nval: images/val\nnames: [a]", "'images/none', which is not there"),
            ("data.yaml", "train: images/train\nnc: 5\nnames: [a, b, c, d]", "`nc` is 5"),
            ("data.yaml", "train: images/train\nnames: [a", "not valid YAML"),
        ],
    )
    def test_mistakes_are_named(self, tmp_path, file, text, message):
        write(as_yolo(tmp_path, PARTS) / file, text)
        with pytest.raises(mra_mm.UserError, match=message):
            read_data(tmp_path)


class TestVoc:
    def test_boxes_equal_hotcocos(self, tmp_path):
        theirs = hotcoco.COCO.from_voc(str(as_voc(tmp_path, dict(train=PARTS["train"])))).dataset["annotations"]
        assert read_data(tmp_path).train.annotations.boxes.tolist() == [each["bbox"] for each in theirs]

    def test_files_beside_their_images_that_count_from_0_and_were_renamed(self, tmp_path):
        parts = dict(PARTS, val=[*PARTS["val"], Picture("edge", (30, 20), [(0, 0, 0, 30, 20)])])
        parts["train"] = [*PARTS["train"], parts["val"][-1]]
        for part, pictures in parts.items():
            draw(tmp_path / part, pictures)
            for each in pictures:
                text = voc_xml(each._replace(stem="t0", size=(0, 0)), first=0).replace("xmin", "XMin")
                write(tmp_path / part / f"{each.stem}.XML", f'\ufeff<?xml version="1.0"?>\r\n{text}')
        assert_reads_as(tmp_path, parts)

    def test_trainval_without_val_is_the_training_part_and_lists_may_be_untidy(self, tmp_path):
        lists = as_voc(tmp_path / "VOCdevkit/VOC2007", PARTS) / "ImageSets/Main"
        write(
            lists / "trainval.txt",
            "My list\r\n\r\n" + (lists / "train.txt").read_text().replace("\n", ".png\r\n") + "v0  1\n",
        )
        write(lists / "nut_train.txt", "t0 -1\n")
        (lists / "train.txt").unlink()
        assert_reads_as(tmp_path)
        assert "line 1: My list" in notes(tmp_path)

    def test_a_difficult_object_is_neither_counted_nor_missed_nor_a_false_alarm(self, tmp_path):
        easy, hard = Picture("a", (50, 50), [(0, 5, 5, 10, 10)]), Picture("b", (50, 50), [(0, 20, 20, 10, 10)])
        write(
            as_voc(tmp_path, dict(val=[easy, hard])) / "Annotations/b.xml",
            voc_xml(hard, extra="<difficult>1</difficult>"),
        )
        assert mra_mm.inspect(tmp_path)["train"]["instances"] == 1
        found = [
            dict(image_id=p.stem, category_id=1, bbox=p.boxes[0][1:], score=s) for p, s in ((easy, 0.5), (hard, 0.9))
        ]
        assert [mra_mm.evaluate(tmp_path, own)["AP"] for own in (found, found[:1])] == pytest.approx([1, 1])

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("<annotation><object>", "not valid XML"),
            ("<annotation><object><name>a</name></object></annotation>", "object 1 needs"),
            ('<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "declares XML entities"),
            ("<annotations/>", "not Pascal VOC"),
        ],
    )
    def test_mistakes_are_named(self, tmp_path, text, message):
        write(as_voc(tmp_path, PARTS) / "Annotations/t1.xml", text)
        with pytest.raises(mra_mm.UserError, match=rf"t1\.xml.*{message}"):
            read_data(tmp_path)


class TestBoxTables:
    @pytest.mark.parametrize(
        ("header", "row"),
        [
            (
                "Parts;;\r\n;;\r\nImage;Label;X Min;Y Min;X Max;Y Max\r\n",
                "{stem}.png;{name};{x},0;{y};{x2};{y2}\r\n;;;\r\n",
            ),
            ("image_id\tx\ty\twidth\theight\tclass\n", "{stem}\t{x}\t{y}\t{w}\t{h}\t{name}\n"),
            ("image_id,width,height,bbox,category\n", '{stem},{W},{H},"[{x}, {y}, {w}, {h}]",{name}\n'),
            ("", "images/{stem}.png,{x},{y},{x2},{y2},{name}\n"),
            ("ImageID,LabelName,XMin,XMax,YMin,YMax\n", "{stem},{name},{fx},{fx2},{fy},{fy2}\n"),
            ("file,cx,cy,w,h,label\n", "{stem}.png,{cx},{cy},{w},{h},{name}\n"),
        ],
    )
    def test_tables_as_tools_and_people_save_them(self, tmp_path, header, row):
        draw(tmp_path / "images", pictures := PARTS["train"][:-1])
        text = "".join(
            row.format(
                stem=stem,
                name=NAMES[label],
                x=x,
                y=y,
                w=w,
                h=h,
                x2=x + w,
                y2=y + h,
                W=W,
                H=H,
                cx=x + w / 2,
                cy=y + h / 2,
                fx=x / W,
                fx2=(x + w) / W,
                fy=y / H,
                fy2=(y + h) / H,
            )
            for stem, (W, H), boxes in pictures
            for label, x, y, w, h in boxes
        )
        write(tmp_path / "a.csv", header + text)
        assert_reads_as(tmp_path, dict(train=pictures))

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("t0.png,nut,1,2,x,4,train", "a box is four numbers"),
            ("t0.png,,1,2,3,4,train", "the box has no class"),
            ("t0.png,nut,1,2,inf,4,train", "finite"),
            ("t0.png,Nut,1,2,3,4,train", "has 'Nut'"),
            ("t0.png,nut,1,2,3,4,later", "'later' is none of train, val"),
        ],
    )
    def test_mistakes_name_the_line(self, tmp_path, row, message):
        text = (file := as_csv(tmp_path, PARTS) / "boxes.csv").read_text()
        write(file, f"{text}\n{row}")
        with pytest.raises(mra_mm.UserError, match=rf"line {text.count(chr(10)) + 2}\b.*{message}"):
            read_data(tmp_path)


def test_a_folder_in_two_formats_is_refused_until_one_is_chosen(tmp_path):
    as_yolo(WRITERS["coco"](tmp_path, PARTS), PARTS)
    with pytest.raises(
        mra_mm.UserError, match=r"two ways: as YOLO .*data\.yaml.*or as a COCO.*--format yolo or --format coco"
    ):
        read_data(tmp_path)
    assert assert_reads_as(tmp_path, format="yolo").train.source.path.name == "data.yaml"
    assert (
        json.loads(
            json.dumps(mra_mm.inspect(tmp_path, format="coco", images=tmp_path / "train", val_images=tmp_path / "val"))
        )["format"]
        == "coco"
    )
