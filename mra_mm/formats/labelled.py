"""The one description of a classification set, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.limits import check_classes

from .names import in_label_order, whole_number


@dataclass(frozen=True)
class Labelled:
    """Attributes:
    source: The folder or file.
    files, names: Each image's path, as the source gives it, and the name of its class.
    notes: What the reader left out or found odd.
    groups: Each image's value in the column that `--group-by` names.
    """

    source: Path
    files: list[str]
    names: list[str]
    notes: list[str] = field(default_factory=list)
    groups: list[str] | None = None

    def classes(self) -> list[str]:
        return in_label_order(self.names)

    def labels(self, classes: Sequence[str]) -> list[int]:
        """Return each image's position in `classes`."""
        check_classes(len(classes), self.source)
        label_of = match_names(set(self.names), classes)
        for path, name in zip(self.files, self.names, strict=True):
            if name not in label_of:
                raise UserError(
                    f"{self.source}: {name} is not one of the {len(classes)} training classes, but {path} has it. "
                    "Rename the class or take it out."
                )
        return [label_of[name] for name in self.names]


def match_names(names: set[str], classes: Sequence[str]) -> dict[str, int]:
    """Map the names that are among `classes` to their labels. `7` is the class `07` too, if no other class is 7."""
    label_of = {name: label for label, name in enumerate(classes)}
    by_number: dict[int | None, int | None] = {}
    for name, label in label_of.items() if names - label_of.keys() else ():
        number = whole_number(name)
        by_number[number] = None if number is None or number in by_number else label
    found = {name: label_of[name] if name in label_of else by_number.get(whole_number(name)) for name in names}
    return {name: label for name, label in found.items() if label is not None}
