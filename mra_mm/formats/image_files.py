"""Finding images on disk."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from mra_mm.errors import UserError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".gif")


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
    find, taken = image_finder(root), {*names, *others}
    found = [own if (own := find(name)) not in taken or _same(own, name) else None for name in names]
    if missing := [index for index, name in enumerate(found) if name is None]:
        first = missing[0]
        which = f"The first, {record(first)}," if record else "The first"
        folder, base = os.path.split(os.path.abspath(os.path.join(root, names[first])))
        place = f"was expected as {base!r} in the folder {folder}" if names[first] else "has no file name"
        raise MissingImages(f"{listed_in}: {len(missing)} of {len(names)} images are missing. {which} {place}.")
    return found  # type: ignore[return-value]


def image_finder(root: str | Path) -> Callable[[str], str | None]:
    """Return a function that gives a name as the disk under `root` spells it, or None."""

    @cache
    def listing(folder: str) -> set[str]:
        try:
            return set(os.listdir(os.path.join(root, folder) or "."))
        except (OSError, ValueError):
            return set()

    @cache
    def spellings(folder: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in listing(folder):
            found[_loose(name)].append(name)
        return found

    def find(path: str) -> str | None:
        folder, name = os.path.split(path)
        if name in listing(folder):
            return path
        if not name:
            return path if folder == path and path else None
        if folder and not listing(folder) and os.path.basename(folder):
            folder = find(folder) or folder
        matches = spellings(folder).get(_loose(name), [])
        if len(matches) > 1:  # a.jpg beside A.jpg: only the accents may differ then
            matches = [each for each in matches if _composed(each) == _composed(name)]
        return os.path.join(folder, matches[0]) if len(matches) == 1 else None

    return find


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


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def _same(found: str | None, name: str) -> bool:
    return found == name or (found is not None and _composed(found) == _composed(name))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _loose(name: str) -> str:
    """Drop what differs between machines: letter case, the encoding of accents, and LVIS v0.5's 2014 prefix."""
    return re.sub(r"^coco_(train|val|test)201\d_", "", _composed(name).casefold())
