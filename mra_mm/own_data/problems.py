"""What is wrong or odd in a data set."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.class_matching import match_classes
from mra_mm.formats.data_set import DataSet
from mra_mm.formats.image_files import MissingImages
from mra_mm.formats.labelled import match_names
from mra_mm.formats.names import listed, loose_name
from mra_mm.formats.split import Split

from .copies import original_name
from .image_checks import ImageFacts, open_images


@dataclass(frozen=True)
class Problem:
    """`fatal` means that training would stop at it."""

    message: str
    fatal: bool = False


def find_problems(data: DataSet, open_files: bool = True) -> list[Problem]:
    train, digests = data.train, {}
    problems = [*map(Problem, data.notes), *_in_classes(train)]
    for split in data.splits:
        own = [*map(Problem, split.notes), *_in_files(split), *(_in_annotations(split) if split.annotations else ())]
        try:
            if split.paths and open_files:
                facts = open_images(split.paths)
                own += _in_images(split, split.paths, facts)
                digests[id(split)] = [fact.digest for fact in facts]
        except MissingImages as error:
            own.append(Problem(f"{error.problem} Give their folder with --images.", True))
        if split is not train:
            name = "validation" if split is data.val else "test"
            own += [*_between(train, split, name), *_leaks(train, split, name, digests)]
        # Training never reads a test part that stands beside a validation part.
        problems += own if split is train or split is data.val else [Problem(each.message) for each in own]
    return sorted(problems, key=lambda problem: not problem.fatal)


def matching_labels(train: Split, other: Split) -> list[int | None]:
    """Return each training class's label in another part, or None."""
    if train.annotations is None or other.annotations is None:
        own = {
            label: other.names.index(name)
            for name, label in match_names(set(other.names) - set(train.names), train.names).items()
        }
        label_of = {name: label for label, name in enumerate(other.names)}
        return [label_of.get(name, own.get(label)) for label, name in enumerate(train.names)]
    label_of_id = {id_: label for label, id_ in enumerate(other.annotations.category_ids.tolist())}
    return list(
        map(label_of_id.get, match_classes(train.names, train.annotations.category_ids.tolist(), other.annotations))
    )


def counts_in(train: Split, other: Split) -> list[int]:
    """Return each training class's images in another part."""
    return [0 if label is None else int(other.counts[label]) for label in matching_labels(train, other)]


def unscored(train: Split, which: np.ndarray) -> list[Problem]:
    return list(
        _listed("Classes with no image to hold out for validation, and so without a score", _classes(train, which))
    )


def _listed(what: str, items: Sequence[object], fatal: bool = False) -> Iterator[Problem]:
    return (Problem(text, fatal) for text in listed(what, items))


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


def _between(train: Split, other: Split, name: str) -> Iterator[Problem]:
    try:
        labels = matching_labels(train, other)
    except UserError as error:
        yield Problem(str(error), True)
        return
    if not len(other.labels):
        yield Problem(f"{other.source} has no annotations to score against.", True)
    absent = np.array([label is None or not other.counts[label] for label in labels])
    yield from _listed(f"Classes without a {name} image, and so without a score", _classes(train, absent))
    unknown = (other.counts > 0) & ~np.isin(
        np.arange(len(other.names)), [label for label in labels if label is not None]
    )
    yield from _listed(
        f"Classes of {other.source} that training lacks", _classes(other, unknown), train.annotations is None
    )


def _leaks(train: Split, other: Split, name: str, digests: dict[int, list[bytes]]) -> Iterator[Problem]:
    """The parts are the user's, so they stay as they are."""

    def shared(own: Iterable[object], others: Iterable[object]) -> list[str]:
        known = set(filter(None, own))
        return [file for file, key in zip(other.files, others, strict=False) if key in known]

    what = f"{name.capitalize()} images that"
    cost = "and so inflate the scores"
    yield from _listed(
        f"{what} are also training images, {cost}", shared(digests.get(id(train), ()), digests.get(id(other), ()))
    )
    copies = shared(map(original_name, train.files), map(original_name, other.files))
    yield from _listed(f"{what} are named as copies of a training photograph, {cost}", copies)
    grouped = shared(train.kept_together or (), other.kept_together or ())
    yield from _listed(f"{what} share their {other.source.group_by} with a training image, {cost}", grouped)


def _in_files(split: Split) -> Iterator[Problem]:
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
    what = f"Images of {split.source} with a crowd or a difficult object, which is neither trained on nor scored"
    yield from _listed(what, files(owners[annotations.crowd | annotations.ignore]))
    if len(owners) and (annotations.boxes <= 1).all():
        yield Problem(f"The boxes of {split.source} are fractions. A bbox is [x, y, width, height] in pixels.", True)
    if annotations.has_mask.any():
        cost = (
            "which trains the boxes only and has no mask score" if split.has_masks else "so that only boxes are trained"
        )
        yield from _listed(
            f"Images of {split.source} with an object without a mask, {cost}",
            files(owners[~annotations.has_mask & ~annotations.crowd]),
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
