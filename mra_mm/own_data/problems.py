"""What is wrong or odd in a data set."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.class_matching import match_classes
from mra_mm.formats.image_files import MissingImages, files_under
from mra_mm.formats.labelled_images import class_folders
from mra_mm.formats.names import loose_name
from mra_mm.formats.split import Split

from .image_checks import ImageFacts, open_images

SHOWN = 5


@dataclass(frozen=True)
class Problem:
    """`fatal` means that training would stop at it."""

    message: str
    fatal: bool = False


def find_problems(train: Split, val: Split | None, open_files: bool = True) -> list[Problem]:
    problems = [*_in_classes(train), *(_between(train, val) if val else ())]
    contents = []
    for split in (train, val) if val else (train,):
        problems += _in_labels(split) if split.annotations is None else _in_annotations(split)
        try:
            paths = split.paths()
        except MissingImages as error:
            problems.append(Problem(f"{error.problem} Give their folder with --images.", True))
            continue
        if open_files:
            facts = open_images(paths)
            problems += _in_images(split, paths, facts)
            contents.append({fact.digest: path for path, fact in zip(paths, facts, strict=True) if fact.size})
    if len(contents) == 2:
        leaked = [path for digest, path in contents[1].items() if digest in contents[0]]
        problems += _listed("Validation images that are also training images, and so inflate the scores", leaked)
    return sorted(problems, key=lambda problem: not problem.fatal)


def val_counts(train: Split, val: Split) -> list[int]:
    """Return the validation images of each training class."""
    if train.annotations is None or val.annotations is None:
        keys, val_keys = train.names, val.names
    else:
        keys = match_classes(train.names, train.annotations.category_ids.tolist(), val.annotations)  # type: ignore[assignment]
        val_keys = val.annotations.category_ids.tolist()
    count_of = dict(zip(val_keys, val.counts.tolist(), strict=True))
    return [count_of.get(key, 0) for key in keys]


def _listed(what: str, items: Sequence[object], fatal: bool = False) -> Iterator[Problem]:
    if len(items):
        more = ", ..." if len(items) > SHOWN else ""
        yield Problem(f"{what} ({len(items):,}): {', '.join(map(repr, items[:SHOWN]))}{more}", fatal)


def _classes(split: Split, chosen: np.ndarray) -> list[str]:
    return [split.names[label] for label in np.flatnonzero(chosen)]


def _in_classes(train: Split) -> Iterator[Problem]:
    if not len(train.labels):
        yield Problem(f"{train.source} has no annotations to train on.", True)
    elif train.annotations is None and len(train.names) < 2:
        yield Problem(f"{train.source} has one class, {train.names[0]!r}. A classifier needs two or more.", True)
    yield from _listed("Classes without a training image", _classes(train, train.counts == 0))
    yield from _listed("Classes with one training image", _classes(train, train.counts == 1))
    spellings = Counter(loose_name(name) for name in train.names)
    yield from _listed(
        "Classes with almost the same name", [name for name in train.names if spellings[loose_name(name)] > 1]
    )


def _between(train: Split, val: Split) -> Iterator[Problem]:
    try:
        tested = np.array(val_counts(train, val))
    except UserError as error:
        yield Problem(str(error), True)
        return
    if not len(val.labels):
        yield Problem(f"{val.source} has no annotations to score against.", True)
    yield from _listed("Classes without a validation image, and so without a score", _classes(train, tested == 0))
    unknown = sorted(set(_classes(val, val.counts > 0)) - set(train.names))
    yield from _listed(f"Classes of {val.source} that training lacks", unknown, fatal=train.annotations is None)


def _in_labels(split: Split) -> Iterator[Problem]:
    if split.source.is_dir():
        empty = sorted(class_folders(split.source).keys() - set(split.names))
        yield from _listed(f"Folders of {split.source} without an image, which are left out", empty)
        strays = sorted(set(files_under(split.source)) - set(split.files))
        yield from _listed(f"Files in {split.source} that are not images of a class, and are left out", strays)
    repeated = [name for name, times in Counter(split.files).items() if times > 1]
    yield from _listed(f"Images that {split.source} lists more than once", repeated)


def _in_annotations(split: Split) -> Iterator[Problem]:
    annotations = split.annotations
    assert annotations is not None
    lengths = np.diff(annotations.bounds)
    owners = np.repeat(np.arange(len(lengths)), lengths)

    def files(images: np.ndarray) -> list[str]:
        return [split.files[image] for image in np.unique(images)]

    yield from _listed(f"Images of {split.source} without annotations", files(np.flatnonzero(lengths == 0)))
    usable = annotations.usable_boxes(np.arange(len(owners)), owners)
    what = f"Images of {split.source} with a box that is under a pixel or outside them, and is left out of training"
    yield from _listed(what, files(owners[~usable]))
    if len(owners) and (annotations.boxes <= 1).all():
        yield Problem(f"The boxes of {split.source} are fractions. A bbox is [x, y, width, height] in pixels.", True)
    if annotations.has_mask.any():
        cost = "which training ignores" if split.has_masks else "so that only boxes are trained"
        yield from _listed(
            f"Images of {split.source} with an object without a mask, {cost}", files(owners[~annotations.has_mask])
        )


def _in_images(split: Split, paths: list[str], facts: list[ImageFacts]) -> Iterator[Problem]:
    corrupt = [path for path, fact in zip(paths, facts, strict=True) if fact.size is None]
    yield from _listed(
        "Files that are corrupt, too large or not images. Replace them or take them out", corrupt, fatal=True
    )
    if (annotations := split.annotations) is not None:
        wrong = [paths[image] for image, fact in enumerate(facts) if not _has_size(fact, *annotations.size(image))]
        yield from _listed(
            f"Images of another size than {split.source} states, so boxes would not line up", wrong, True
        )
        return
    labels_of = defaultdict(set)
    for fact, label in zip(facts, split.labels.tolist(), strict=True):
        labels_of[fact.digest].add(label)
    torn = [path for path, fact in zip(paths, facts, strict=True) if fact.size and len(labels_of[fact.digest]) > 1]
    yield from _listed("Images that stand in two classes", torn)


def _has_size(fact: ImageFacts, height: int, width: int) -> bool:
    """Annotation tools differ on whether they apply an EXIF rotation, and the data set follows the stated size."""
    return fact.size in (None, (width, height)) or (fact.turned and fact.size == (height, width))
