"""Matching a training set's classes to those of another annotation file."""

from collections import defaultdict
from collections.abc import Sequence

from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.names import loose_name, whole_number


def match_classes(names: Sequence[str], ids: Sequence[int], annotations: Annotations) -> list[int | None]:
    """Return the category id in `annotations` of each training class, or None where the file lacks it.

    Files that were exported one by one number their classes each in its own way, so classes match by name. The id
    settles between classes of one name. LVIS has corrected a few names, and there the id decides the rest.
    """
    name_of_id = dict(zip(annotations.category_ids.tolist(), annotations.names, strict=True))
    unused = set(annotations.category_ids[annotations.placeholders].tolist())
    real = {id_: name for id_, name in name_of_id.items() if id_ not in unused}
    found: list[int | None] = [id_ if real.get(id_) == name else None for name, id_ in zip(names, ids, strict=True)]
    for key in (str, _spelling):
        waiting, free, taken = defaultdict(list), defaultdict(list), set(found)
        for label in (label for label, id_ in enumerate(found) if id_ is None):
            waiting[key(names[label])].append(label)
        for id_ in (id_ for id_ in real if id_ not in taken):
            free[key(real[id_])].append(id_)
        for name in waiting.keys() & free.keys():
            if len(waiting[name]) > 1 or len(free[name]) > 1:
                raise UserError(
                    f"Several classes are called {name!r} in the training set or in {annotations.path}, and their ids "
                    "differ too. Export both files with one list of categories."
                )
            found[waiting[name][0]] = free[name][0]
    if annotations.has_groups and 2 * sum(own == id_ for own, id_ in zip(found, ids, strict=True)) > len(ids):
        left = real.keys() - set(found)
        found = [id_ if own is None and id_ in left else own for own, id_ in zip(found, ids, strict=True)]
    if all(id_ is None for id_ in found):
        raise UserError(
            f"The model was trained on other classes than those of {annotations.path}: {names[0]!r} and the rest are "
            f"not among {annotations.names[0]!r} and the others there. Use a file with the training set's names."
        )
    return found


def _spelling(name: str) -> str:
    return loose_name(name) if (number := whole_number(name)) is None else str(number)
