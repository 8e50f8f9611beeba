"""One set of boxes, written in each detection format."""

import json
from typing import NamedTuple

import numpy as np
from PIL import Image

NAMES = ["bolt", "nut", "sea lion", "écrou"]


class Picture(NamedTuple):
    stem: str
    size: tuple  # width and height
    boxes: list  # of label, x, y, width, height


def random_parts(seed, sizes=(6, 3)):
    """Each part shows every class, and its last image has no object."""
    random, parts = np.random.default_rng(seed), {}
    for part, count in zip(("train", "val"), sizes, strict=False):
        parts[part] = []
        for index in range(count):
            size, boxes = tuple(random.integers(40, 200, 2).tolist()), []
            for label in (
                range(4) if index == 0 else random.integers(4, size=random.integers(1, 4) * (index < count - 1))
            ):
                extent = random.integers(5, np.array(size) - 5)
                boxes.append((int(label), *random.integers(np.array(size) - extent + 1).tolist(), *extent.tolist()))
            parts[part].append(Picture(f"{part[0]}{index}", size, boxes))
    return parts


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def draw(folder, pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for each in pictures:
        Image.new("RGB", each.size, tuple(each.stem.encode().ljust(3))[:3]).save(folder / f"{each.stem}.png")


def coco_content(pictures):
    objects = [(index, box) for index, each in enumerate(pictures) for box in each.boxes]
    return dict(
        images=[
            dict(id=i + 1, file_name=f"{p.stem}.png", width=p.size[0], height=p.size[1]) for i, p in enumerate(pictures)
        ],
        categories=[dict(id=label + 1, name=name) for label, name in enumerate(NAMES)],
        annotations=[
            dict(id=row + 1, image_id=image + 1, category_id=label + 1, bbox=box, area=box[2] * box[3], iscrowd=0)
            for row, (image, (label, *box)) in enumerate(objects)
        ],
    )


def as_coco(root, parts):
    for part, pictures in parts.items():
        draw(root / part, pictures)
        write(root / f"annotations/{part}.json", json.dumps(coco_content(pictures)))
    return root


def as_yolo(root, parts):
    for part, pictures in parts.items():
        draw(root / "images" / part, pictures)
        for each in (each for each in pictures if each.boxes):
            rows = [(c, np.array([x + w / 2, y + h / 2, w, h]) / (each.size * 2)) for c, x, y, w, h in each.boxes]
            write(
                root / f"labels/{part}/{each.stem}.txt",
                "".join(f"{c} {' '.join(f'{v:.6f}' for v in box)}\n" for c, box in rows),
            )
    names = "".join(f"  {label}: {name}\n" for label, name in enumerate(NAMES))
    write(root / "data.yaml", "".join(f"{part}: images/{part}\n" for part in parts) + f"names:\n{names}")
    return root


def voc_xml(picture, first=1, extra=""):
    objects = "".join(
        f"<object><name>{NAMES[label]}</name>{extra}<bndbox><xmin>{x + first}</xmin><ymin>{y + first}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for label, x, y, w, h in picture.boxes
    )
    size = "<size><width>{}</width><height>{}</height></size>".format(*picture.size)
    return f"<annotation><filename>{picture.stem}.png</filename>{size}{objects}</annotation>"


def as_voc(root, parts):
    for part, pictures in parts.items():
        draw(root / "JPEGImages", pictures)
        write(root / f"ImageSets/Main/{part}.txt", "".join(f"{each.stem}\n" for each in pictures))
        for each in pictures:
            write(root / f"Annotations/{each.stem}.xml", voc_xml(each))
    return root


def as_csv(root, parts):
    rows = ["filename,class,xmin,ymin,xmax,ymax,fold"]
    for part, pictures in parts.items():
        draw(root / "images", pictures)
        for each in pictures:
            cells = [f"{NAMES[label]},{x},{y},{x + w},{y + h}" for label, x, y, w, h in each.boxes] or [",,,,"]
            rows += [f"{each.stem}.png,{own},{part}" for own in cells]
    write(root / "boxes.csv", "\n".join(rows))
    return root


WRITERS = dict(coco=as_coco, yolo=as_yolo, voc=as_voc, boxes=as_csv)


def boxes_of(split):
    """Return a part's objects as `expected_boxes` does."""
    annotations = split.annotations
    return {
        name.rpartition("/")[2].partition(".")[0]: sorted(
            (split.names[annotations.labels[row]], *annotations.boxes[row].tolist()) for row in annotations.rows(image)
        )
        for image, name in enumerate(split.files)
    }


def expected_boxes(pictures):
    return {each.stem: sorted((NAMES[label], *box) for label, *box in each.boxes) for each in pictures}
