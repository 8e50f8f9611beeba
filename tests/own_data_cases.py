"""Users' data sets in small, and a way to run commands on them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mra_mm.cli import main

# Each would be markup, a formula, a config variable or a path, if it were not kept as text.
AWKWARD_NAMES = ["</script><img src=x onerror=document.title=1>", "=1+1", "{{$HOME:x}} 'a\" $_^$", "../../up", "crème"]
COLOURS = dict(blue=(0, 0, 200), green=(0, 200, 0), red=(200, 0, 0), yellow=(200, 200, 0))


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `mra-mm` in an empty folder. Return its output, or its message if it is meant to fail."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")

    def run(*arguments, fails=False):
        capsys.readouterr()
        code = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert code == int(fails), err
        return err if fails else out

    return run


def write_image(path, seed=0, size=(24, 16)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(*size[::-1], 3), dtype=np.uint8)).save(path)
    return path


def write_classes(root, sizes, seed=0):
    """Return the relative path and the class of each image."""
    records = [(f"{name}/{index}.png", name) for name, size in sizes.items() for index in range(size)]
    for number, (path, _) in enumerate(records):
        write_image(root / path, 1000 * seed + number)
    return records


def write_coco(file, images, contents, categories, masks=True, seed=0):
    """`contents` lists each image's category ids, and `categories` maps ids to names. Annotation ids start at 0."""
    records, annotations = [], []
    for index, ids in enumerate(contents):
        write_image(images / f"{index}.jpg", 1000 * seed + index, (64, 48))
        records.append(dict(id=index, file_name=f"{index}.jpg", width=64, height=48))
        for place, id_ in enumerate(ids):
            x = 4 + 10 * place
            shape = dict(segmentation=[[x, 8, x + 20, 8, x + 20, 38]]) if masks else {}
            annotations.append(dict(id=len(annotations), image_id=index, category_id=id_, bbox=[x, 8, 20, 30], **shape))
    listed = [dict(id=id_, name=name) for id_, name in categories.items()]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(dict(images=records, annotations=annotations, categories=listed)))
    return file


def write_squares(root, masks=False, **sizes):
    """One square an image, whose colour is its class. Validation has two of each."""
    random, categories = np.random.default_rng(0), [dict(id=id_, name=name) for id_, name in enumerate(sizes)]
    Path(root).mkdir()
    for part, counts in dict(train=list(sizes.values()), val=2 * np.sign(list(sizes.values()))).items():
        images, annotations = [], []
        for index, label in enumerate(np.repeat(np.arange(len(sizes)), counts).tolist()):
            (x, y), pixels = random.integers(42, size=2).tolist(), random.integers(50, size=(84, 84, 3))
            pixels[y : y + 42, x : x + 42] += COLOURS[categories[label]["name"]]
            Image.fromarray(pixels.astype(np.uint8)).save(f"{root}/{part}{index}.png")
            images.append(dict(id=index, file_name=f"{part}{index}.png", width=84, height=84))
            shape = dict(segmentation=[[x, y, x + 42, y, x + 42, y + 42, x, y + 42]] * masks)
            annotations.append(dict(id=index, image_id=index, category_id=label, bbox=[x, y, 42, 42], **shape))
        Path(root, f"{part}.json").write_text(
            json.dumps(dict(images=images, annotations=annotations, categories=categories))
        )
    return Path(root)


def edit_json(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))
