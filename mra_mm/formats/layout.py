"""Finding the training set, the validation set and the images in a user's folder."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.formats.image_files import image_finder, is_image, visible
from mra_mm.formats.labelled_images import IMAGE_NAME

ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
ROLES |= dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val")
LIST_SUFFIXES = (".txt", ".csv", ".tsv")


def find_sources(data: Path) -> tuple[Path, Path | None]:
    """Return the training and the validation source. Each is class folders, a list, a CSV file or a JSON file."""
    if data.is_file():
        return data, None
    if not data.is_dir():
        raise UserError(f"There is no file or folder {data.absolute()}.")
    folders = _folders(data)
    splits = [folder for folder in folders if role(folder.name)]
    files = [file for folder in (data, *splits, *_named(folders, "annotations")) for file in _label_files(folder)]
    annotations = [file for file in files if file.suffix.lower() == ".json"]
    with_classes = [folder for folder in splits if _holds_class_folders(folder)]
    # COCO's own folder has captions and key points beside the instances.
    found = [file for file in annotations if "instances" in file.name] or annotations
    found = found or (with_classes if _with_role(with_classes, "train", data) else files)
    if not found and folders and splits == folders and len(folders) > 1:
        raise UserError(f"{data} has no class folders inside {folders[0].name}/, and no list, CSV or COCO file.")
    return _choose(found, data) if found else (data, None)


def role(name: str) -> str | None:
    """Return "train", "val" or "test", if a file's name says which it is."""
    return next((ROLES[word] for word in re.findall("[a-z]+", name.lower()) if word in ROLES), None)


def find_images(source: Path, names: Sequence[str]) -> Path:
    """Return the folder near a label file that its image names start from. Without any, return the file's folder."""
    tops = [source.parent]
    if source.parent.name.lower() in ("annotations", "labels", "meta", "splits"):
        tops.append(source.parent.parent)
    near = [*tops, *(folder for top in tops for folder in _folders(top))]
    near += [folder for parent in _named(near, "images") for folder in _folders(parent)]
    sample = names[:: max(1, len(names) // 20)]
    hits = {folder: sum(os.path.isfile(os.path.join(folder, name)) for name in sample) for folder in near}
    if not any(hits.values()):
        return next((folder for folder in near if image_finder(folder)(names[0])), source.parent)
    # train/0001.jpg and val/0001.jpg often both exist.
    own = role(source.name)
    rank = {
        folder: (count > 0 and own is not None and role(folder.name) == own, count) for folder, count in hits.items()
    }
    best = [folder for folder in hits if rank[folder] == max(rank.values())]
    if best[0] not in tops and len({folder.resolve() for folder in best}) > 1:
        raise UserError(f"The images of {source} could be those in {best[0]} or in {best[1]}. Say which with --images.")
    return best[0]


def _choose(found: list[Path], data: Path) -> tuple[Path, Path | None]:
    train = _with_role(found, "train", data) or _with_role(found, None, data) or found
    others = [path for path in found if path not in train]
    val = _with_role(others, "val", data) or _with_role(others, "test", data)
    for name, paths in (("training", train), ("validation", val)):
        if len(paths) > 1:
            raise UserError(
                f"Both {paths[0]} and {paths[1]} could be the {name} set. "
                "Give the training set in place of the folder, and the validation set with --val."
            )
    return train[0], val[0] if val else None


def _with_role(paths: Iterable[Path], wanted: str | None, data: Path) -> list[Path]:
    return [path for path in paths if role(str(path.relative_to(data))) == wanted]


def _folders(parent: Path) -> list[Path]:
    return sorted(parent / entry.name for entry in _entries(parent) if entry.is_dir())


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir(folder) if visible(entry.name)]
    except OSError:  # a neighbouring folder that belongs to somebody else
        return []


def _named(folders: Iterable[Path], name: str) -> list[Path]:
    return [folder for folder in folders if folder.name.lower() == name]


def _holds_class_folders(folder: Path) -> bool:
    """A class may itself be called "train". Its folder holds images, not folders of them."""
    entries = _entries(folder)
    return sum(entry.is_dir() for entry in entries) > sum(is_image(entry.name) for entry in entries)


def _label_files(folder: Path) -> list[Path]:
    wanted = (entry for entry in _entries(folder) if entry.name.lower().endswith((".json", *LIST_SUFFIXES)))
    return sorted(path for entry in wanted if entry.is_file() and _has_labels(path := folder / entry.name))


def _has_labels(file: Path) -> bool:
    """Tell label files from notes and metadata by their start. A damaged one passes, so that its reader names it."""
    with file.open("rb") as stream:
        start = stream.read(2**20).decode(errors="ignore").replace("\0", "")
    if file.suffix.lower() == ".json":
        return re.search(r'"(images|annotations|categories)"\s*:\s*\[\s*\{', start) is not None
    lines = [line for line in start[:8192].splitlines() if line.strip(" \t,;")]
    return 2 * sum(IMAGE_NAME.search(line) is not None for line in lines) >= max(len(lines), 2)
