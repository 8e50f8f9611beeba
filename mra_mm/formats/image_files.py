"""Finding images on disk."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from mra_mm.errors import UserError

from .names import composed
from .roles import role

HEIC_SUFFIXES = (".heic", ".heif")  # Pillow reads them with pillow-heif
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".gif", ".avif"),
    *(HEIC_SUFFIXES if find_spec("pillow_heif") else ()),
)


class MissingImages(UserError):
    """Attributes:
    problem: The message without its cure, which depends on how the folder was given.
    """

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Put the images there, or correct data_root or data_prefix.")
        self.problem = problem


def locate_images(
    names: Sequence[str],
    root: str | Path,
    listed_in: str | Path,
    record: Callable[[int], str] | None = None,
    others: Collection[str] = (),
) -> list[str]:
    """Return each name as the disk under `root` spells it, or stop if some are missing.

    Each folder is listed once: a `stat` for each of 100,000 images takes minutes on a network drive.

    Args:
        listed_in: The file that names the images.
        record: Describes the record of a name, by its position.
        others: The names in that file that are not asked for. No record's image stands in for another's.
    """
    find, taken = ImageFinder(root).find, {*names, *others}
    found = [own if (own := find(name)) not in taken or _same(own, name) else None for name in names]
    first_name: dict[str | None, str] = {}
    for index, (name, own) in enumerate(zip(names, found, strict=True)):
        if own != name and _loose(first_name.setdefault(own, name)) != _loose(name):  # a/1.jpg and b/1.jpg as 1.jpg
            found[index] = None
    if missing := [index for index, name in enumerate(found) if name is None]:
        first = missing[0]
        which = f"The first, {record(first)}," if record else "The first"
        folder, base = os.path.split(os.path.abspath(os.path.join(root, names[first])))
        place = f"was expected as {base!r} in the folder {folder}" if names[first] else "has no file name"
        raise MissingImages(f"{listed_in}: {len(missing)} of {len(names)} images are missing. {which} {place}.")
    return found  # type: ignore[return-value]


class ImageFinder:
    """Finds the image under `root` that a label file's name stands for.

    A name may differ from the disk's in letter case and accents, lack its suffix, or start with folders of another
    machine. A bare name may lie in one of the root's folders, if the root holds no image itself.
    """

    def __init__(self, root: str | Path) -> None:
        self.root = root
        self._listing, self._spellings = cache(self._list), cache(self._index)
        self._folder, self._subfolders = cache(self._find_folder), cache(self._find_subfolders)

    def find(self, path: str, search: bool = True) -> str | None:
        """Return the name as the disk spells it, or None. `search` allows the root's folders."""
        folder, name = os.path.split(path)
        if name in self._listing(folder) and ("." in name or not self._listing(path)):  # an id may also name a folder
            return path
        if not name or (on_disk := self._folder(folder)) is None:
            return None
        if (found := self._inside(on_disk, name)) or folder or not search:
            return found
        matches = list(filter(None, (self._inside(each, name) for each in self._subfolders())))
        return matches[0] if len(matches) == 1 else None

    def _inside(self, folder: str, name: str, images_only: bool = True) -> str | None:
        matches = [name] if name in self._listing(folder) else self._spellings(folder).get(_loose(name), [])
        matches = list(filter(is_image, matches)) if images_only and len(matches) > 1 else matches
        if len(matches) > 1:  # a.jpg beside A.jpg: only the accents and the suffix may differ then
            matches = [each for each in matches if composed(name) in map(composed, (each, os.path.splitext(each)[0]))]
        return os.path.join(folder, matches[0]) if len(matches) == 1 else None

    def _find_folder(self, folder: str) -> str | None:
        """Drop a folder's leading parts until the rest is here, but never `train/` under a root that is `val/`."""
        parts, own = folder.split("/"), role(os.path.basename(os.path.abspath(self.root)))
        for start in range(len(parts) + 1):
            if start and own and role(parts[start - 1]) not in (None, own) and not any(map(role, parts[start:])):
                return None
            found: str | None = "/" if start == 0 and folder.startswith("/") else ""
            for part in filter(None, parts[start:]):
                if found is not None:
                    found = os.path.join(found, part) if part in (".", "..") else self._inside(found, part, False)
            if found is not None and self._listing(found) and (start == 0 or ".." not in parts[start:]):
                return found
        return None

    def _find_subfolders(self) -> list[str]:
        names = sorted(filter(visible, self._listing("")))
        return [] if any(map(is_image, names)) else [name for name in names if self._listing(name)]

    def _list(self, folder: str) -> set[str]:
        try:
            return set(os.listdir(os.path.join(self.root, folder) or "."))
        except (OSError, ValueError):
            return set()

    def _index(self, folder: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._listing(folder):
            found[loose := _loose(name)].append(name)
            if is_image(name):
                found[os.path.splitext(loose)[0]].append(name)
        return found


def files_under(folder: str | Path) -> Iterator[str]:
    """Yield the files at any depth, relative to the folder and in a fixed order. Hidden ones are left out."""
    seen = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back to a folder above
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(filter(visible, children))
        prefix = os.path.join(os.path.relpath(parent, folder), "").removeprefix(f".{os.sep}")
        yield from (prefix + name for name in sorted(filter(visible, names)))


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """Return a folder's files and folders by name, without hidden ones."""
    try:
        return sorted((entry for entry in os.scandir(folder) if visible(entry.name)), key=lambda entry: entry.name)
    except OSError:  # no folder, or a neighbouring one that belongs to somebody else
        return []


def subfolders(parent: Path, *names: str) -> list[Path]:
    """Return the folders in `parent`: all, or those of these names in any letter case."""
    found = (entry for entry in entries(parent) if not names or entry.name.lower() in names)
    return [parent / entry.name for entry in found if entry.is_dir()]


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def _same(found: str | None, name: str) -> bool:
    return found == name or (found is not None and composed(found) == composed(name))


def _loose(name: str) -> str:
    """Drop what differs between machines: letter case, the encoding of accents, and LVIS v0.5's 2014 prefix."""
    return re.sub(r"^coco_(train|val|test)201\d_", "", composed(name).casefold())
