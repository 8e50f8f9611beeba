"""The ids of a JSON file's images or categories, which tools write as numbers or as text."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from mra_mm.errors import UserError
from mra_mm.ops.ranges import positions

Id = int | str


class Ids:
    """Attributes:
    numbers: (N,) the ids if all are whole numbers, and otherwise their positions.
    texts: The ids if some are not whole numbers, and otherwise None.
    section: The list that they belong to.
    """

    def __init__(self, numbers: np.ndarray, texts: list[str] | None, section: str) -> None:
        self.numbers, self.texts, self.section = numbers, texts, section

    @classmethod
    def of(cls, records: Sequence[Any], section: str, path: str | Path) -> "Ids":
        """Take each record's `id`, and refuse one that repeats."""
        if not records:
            raise UserError(f"{path}: the list '{section}' is empty. Export the data set again with its {section}.")
        texts, first = [str(record.id) for record in records], dict[str, int]()
        for row, text in enumerate(texts):
            if first.setdefault(text, row) != row:
                raise UserError(
                    f"{path}: {section}[{first[text]}] and {section}[{row}] both have id {text}. Give each its own id."
                )
        numbers = _numbers(texts)
        if numbers is not None and list(map(str, numbers.tolist())) == texts:
            return cls(numbers, None, section)
        return cls(np.arange(len(texts)), texts, section)

    def own(self, position: int) -> Id:
        """Return an id as the file has it."""
        return int(self.numbers[position]) if self.texts is None else self.texts[position]

    def find(self, wanted: Sequence[Any]) -> np.ndarray:
        """Return the position of each wanted id, or -1. The text "9" is the number 9."""
        if self.texts is None and (numbers := _numbers(wanted)) is not None:
            return positions(self.numbers, numbers)
        return np.array([self._position_of.get(str(id_), -1) for id_ in wanted], np.int64)

    def references(self, annotations: Sequence[Any], field: str, path: str | Path) -> np.ndarray:
        """Return the position that each annotation's `field` refers to."""
        found = self.find(list(map(attrgetter(field), annotations)))
        if (found < 0).any():
            row = int(found.argmin())
            raise UserError(
                f"{path}: annotations[{row}] has {field} {getattr(annotations[row], field)}, which is not in "
                f"'{self.section}'. Add it there or remove the annotation ({(found < 0).sum()} such annotations)."
            )
        return found

    @cached_property
    def _position_of(self) -> dict[str, int]:
        return {str(self.own(position)): position for position in range(len(self.numbers))}


def _numbers(ids: Sequence[Any]) -> np.ndarray | None:
    try:
        return np.array(ids, np.int64)
    except (ValueError, TypeError, OverflowError):
        return None
