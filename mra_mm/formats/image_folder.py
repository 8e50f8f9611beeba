"""Finding the folder that a label file's image names start from."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from mra_mm.errors import UserError

from .image_files import ImageFinder, subfolders
from .roles import role

LABEL_FOLDERS = ("annotations", "labels", "meta", "splits")
SAMPLE = 20


def find_images(source: Path, names: Sequence[str], part: str | None = None) -> Path:
    """Return the folder near `source` in which most of the names are found. Without any, return the file's folder."""
    tops = [source.parent, *([source.parent.parent] if source.parent.name.lower() in LABEL_FOLDERS else [])]
    near = [*tops, *(folder for top in tops for folder in subfolders(top))]
    near += [folder for parent in near if parent.name.lower() == "images" for folder in subfolders(parent)]
    sample = names[:: max(1, len(names) // SAMPLE)]
    finders = {folder: ImageFinder(folder) for folder in near}
    # From the strictest way to read a name to the loosest. A looser one counts only if it finds more.
    ways: list[dict[Path, Callable[[str], object]]] = [
        {folder: partial(_is_file, folder) for folder in near},
        {folder: partial(finder.find, search=False) for folder, finder in finders.items()},
        {folder: finder.find for folder, finder in finders.items()},
    ]
    hits = dict.fromkeys(near, 0)
    for way in ways:
        if max(hits.values()) < len(sample):
            found = {folder: sum(bool(finds(name)) for name in sample) for folder, finds in way.items()}
            hits = found if max(found.values()) > max(hits.values()) else hits
    if not any(hits.values()):
        return source.parent
    # train/0001.jpg and val/0001.jpg often both exist.
    own = part or role(source.name)
    rank = {
        folder: (count > 0 and own is not None and role(folder.name) == own, count) for folder, count in hits.items()
    }
    best = [folder for folder in hits if rank[folder] == max(rank.values())]
    places = {
        folder: os.path.realpath(folder / next(filter(None, map(finders[folder].find, sample)), "")) for folder in best
    }
    if best[0] not in tops and (other := next((each for each in best if places[each] != places[best[0]]), None)):
        raise UserError(f"The images of {source} could be those in {best[0]} or in {other}. Say which with --images.")
    return best[0]


def _is_file(folder: Path, name: str) -> bool:
    return os.path.isfile(os.path.join(folder, name))
