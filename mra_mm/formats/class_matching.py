"""Matching a training set's classes to those of another annotation file."""

from collections.abc import Sequence

from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.names import loose_name


def match_classes(names: Sequence[str], ids: Sequence[int], annotations: Annotations) -> list[int | None]:
    """Return the category id in ``annotations`` of each training class, or None where the file lacks it.

    Classes match by id. Files that were exported one by one may number the same names differently, though. They
    match by name if that is unambiguous, and are refused if not.
    """
    name_of_id = dict(zip(annotations.category_ids.tolist(), annotations.names, strict=True))
    id_of_name = {name: id_ for id_, name in name_of_id.items()}
    moved = [(n, i) for n, i in zip(names, ids, strict=True) if n in id_of_name and name_of_id.get(i) != n]
    if not moved:
        _require_shared_names(names, ids, name_of_id, annotations.path)
        return [id_ if id_ in name_of_id else None for id_ in ids]
    if len(set(names)) == len(names) and len(id_of_name) == len(name_of_id) and id_of_name.keys() <= set(names):
        return [id_of_name.get(name) for name in names]
    name, id_ = moved[0]
    raise UserError(
        f"The class {name!r} has id {id_} in the training set but id {id_of_name[name]} in {annotations.path}, and "
        "the names do not match one to one either. Export both files with one list of categories."
    )


def _require_shared_names(names: Sequence[str], ids: Sequence[int], name_of_id: dict[int, str], path: str) -> None:
    """Most files number their classes from 1, so ids alone would match any two data sets. A few renamed ones pass."""
    pairs = [(name, id_) for name, id_ in zip(names, ids, strict=True) if id_ in name_of_id]
    renamed = [(name, id_) for name, id_ in pairs if loose_name(name) != loose_name(name_of_id[id_])]
    if 2 * len(renamed) > len(pairs) or not pairs:
        name, id_ = renamed[0] if renamed else (names[0], ids[0])
        raise UserError(
            f"The model was trained on other classes than those of {path}: id {id_} is {name!r} in the training set, "
            f"but {name_of_id.get(id_, 'missing')!r} there. Use a file with the training set's list of categories."
        )
