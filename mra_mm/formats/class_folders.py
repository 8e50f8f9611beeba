"""A folder of images for each class."""

from pathlib import Path

from mra_mm.errors import UserError

from .image_files import entries, files_under, is_image, subfolders
from .labelled import Labelled
from .names import composed, in_label_order, listed


def class_folders(root: str | Path) -> dict[str, Path]:
    """Map each class name to its folder, in label order."""
    if not Path(root).is_dir():
        raise UserError(f"There is no folder {Path(root).resolve()}. It should hold one folder of images a class.")
    found = {composed(folder.name): folder for folder in subfolders(Path(root)) if not _is_our_output(folder)}
    return {name: found[name] for name in in_label_order(found)}


def read_class_folders(root: Path) -> Labelled:
    files, names, empty = [], [], []
    strays = [entry.name for entry in entries(root) if not entry.is_dir()]
    for name, folder in class_folders(root).items():
        inside = [f"{folder.name}/{path}" for path in files_under(folder)]
        files += (images := list(filter(is_image, inside)))
        names += [name] * len(images)
        strays += [path for path in inside if not is_image(path)]
        empty += [] if images else [name]
    if not files:
        raise UserError(f"{root} has no images in class folders. Lay them out as {Path(root, 'CLASS', 'image.jpg')}.")
    notes = listed(f"Folders of {root} without an image, which are left out", empty)
    notes += listed(f"Files in {root} that are not images of a class, and are left out", sorted(strays))
    return Labelled(root, files, names, notes)


def _is_our_output(folder: Path) -> bool:
    """Commands that are run inside the data's folder write there."""
    return folder.name == "work_dirs" or (folder / "predictions.json").is_file()
