"""A damaged file ends in a result or in a message that names a file. MRA_MM_FUZZ sets the number of tries."""

import json
import os
import random

import pytest

import mra_mm
from tests.format_cases import WRITERS, coco_content, draw, random_parts, write

PARTS = random_parts(0, (3, 2))
NOISE = [
    b"",
    b"\n",
    b",",
    b";",
    b'"',
    b" ",
    b"\t",
    b"-",
    b"0",
    b"9" * 25,
    b"1e999",
    b"nan",
    b"null",
    b"[",
    b"]",
    b"{",
    b"<",
    b":",
    b"/",
    b"..",
    b"\\",
    b"\0",
    b"\xff",
    "é²٣".encode(),
    b"train",
    b"&",
    b"*a",
]


def as_table(header, row):
    def writer(root, parts):
        draw(root / "images", [*parts["train"], *parts["val"]])
        rows = (
            row.format(each.stem, "ab"[i % 2], part, i % 2, 1 - i % 2)
            for part in parts
            for i, each in enumerate(parts[part])
        )
        write(root / "labels.csv", header + "".join(rows))

    return writer


def as_inaturalist(root, parts):
    draw(root, parts["train"])
    content = coco_content(parts["train"])
    write(root / "a.json", json.dumps(content | dict(annotations=[dict(image_id=i, category_id=i) for i in (1, 2, 3)])))


SETS = WRITERS | dict(
    table=as_table("path,label,split\n", "{}.png,{},{}\n"),
    one_hot=as_table("image,a,b\n", "{0},{3},{4}\n"),
    spaces=as_table("", "{}.png {}\n"),
    inaturalist=as_inaturalist,
)


def mutations(file, draws):
    """Change the file in place, once for each try."""
    clean = file.read_bytes()
    for _ in range(int(os.environ.get("MRA_MM_FUZZ", 12))):
        content = clean
        for _ in range(draws.randint(1, 3)):
            place = draws.randint(0, len(content))
            content = content[:place] + draws.choice(NOISE) + content[place + draws.choice([0, 1, 1, 2, 5, 30]) :]
        file.write_bytes(content)
        yield content
    file.write_bytes(clean)


@pytest.mark.parametrize("name", SETS)
def test_a_damaged_set(tmp_path, name):
    SETS[name](tmp_path, PARTS)
    files = {(file.suffix, file.parent.name): file for file in sorted(tmp_path.rglob("*.*")) if file.suffix != ".png"}
    for content in (content for file in files.values() for content in mutations(file, random.Random(0))):
        try:
            assert json.dumps(mra_mm.inspect(tmp_path, quick=True), allow_nan=False)
        except mra_mm.UserError as error:
            assert str(tmp_path) in str(error), content


@pytest.mark.parametrize("ours", [True, False])
def test_damaged_results(tmp_path, ours):
    truth, (width, height) = coco_content(PARTS["val"]), PARTS["val"][0].size
    found = dict(bbox=[1, 2, 30, 30], score=0.5, category_id=2)
    own = dict(image="v0.png", width=width, height=height, detections=[dict(found, name="nut")])
    file = write(
        tmp_path / "r.json", json.dumps([own] if ours else [dict(found, image_id="v0", file_name="v0.png")] * 2)
    )
    for content in mutations(file, random.Random(0)):
        try:
            assert 0 <= mra_mm.evaluate(truth, file)["AP"] <= 1
        except mra_mm.UserError as error:
            assert "r.json" in str(error) or "other classes" in str(error), content
