"""Each sample's result, from which intervals, errors and thresholds follow without the model."""

import hashlib
import json
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mra_mm.errors import UserError
from mra_mm.publishing import publishing

from .intervals import Measure

Point = dict[str, Any]  # an operating point: a classifier's `temperature`, or a detector's `thresholds` by its labels
MISTAKE = np.dtype(
    [("kind", "u1"), ("label", "i4"), ("other", "i4"), ("image", "i4"), ("score", "f4"), ("box", "f4", 4)]
)


class Decisions(NamedTuple):
    """Of each class (C,), at an operating point: its right answers, all its answers, and its samples."""

    right: np.ndarray
    given: np.ndarray
    wanted: np.ndarray


@dataclass
class Samples(ABC):
    """Attributes:
    names, groups: (C,) each class's name and the name of its frequency group, which may be empty.
    files: Each image's path, where it has one.
    reading: The arguments of the `Reading` with which the model saw those files.
    data: A digest of the images and their labels. Only samples with the same one can be compared.
    unit: What a perfect score is.
    kinds: The kinds of mistake.
    """

    names: list[str]
    groups: list[str]
    files: list[str] = field(default_factory=list, kw_only=True)
    reading: dict[str, Any] = field(default_factory=dict, kw_only=True)
    data: str = field(default="", kw_only=True)

    unit: ClassVar[int]
    kinds: ClassVar[tuple[str, ...]]
    group_names: ClassVar[tuple[str, ...]]

    @abstractmethod
    def measures(self, resampled: bool = True, groups: Mapping[str, str] | None = None) -> dict[str, Measure]:
        """Return each score, under its metric's key. `groups` puts classes, by name, into other groups."""

    @abstractmethod
    def class_scores(self, measures: dict[str, Measure]) -> dict[str, tuple[np.ndarray, Measure]]:
        """Return the scores that each class has, with the labels of their columns."""

    @abstractmethod
    def mistakes(self) -> np.ndarray:
        """Return `MISTAKE` rows. That of a wrong class has the true class as its `label`, and the `other` one."""

    @abstractmethod
    def choose_point(self) -> Point: ...

    @abstractmethod
    def decisions(self, point: Point) -> Decisions | None: ...

    def regrouped(self, groups: Mapping[str, str] | None) -> np.ndarray:
        return np.array([groups.get(name, "") for name in self.names] if groups else self.groups)

    def members(self) -> dict[str, np.ndarray]:
        """Say which classes (C,) are in "all", and in each group that has any."""
        groups = np.array(self.groups)
        return dict(all=np.ones(len(groups), bool)) | {
            each: groups == each for each in self.group_names if each in groups
        }

    def save(self, file: Path) -> None:
        """NumPy's archive of the arrays, with all else as JSON under `facts`."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays: dict[str, Any] = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
        facts = json.dumps({key: value for key, value in values.items() if key not in arrays})
        with publishing(file) as partial, partial.open("wb") as stream:
            np.savez(stream, facts=np.frombuffer(facts.encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            with np.load(file) as stored:
                arrays = dict(stored)
            return cls(**json.loads(arrays.pop("facts").tobytes()), **arrays)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise UserError(f"{file} is damaged. Score the run again: mra-mm test RUN") from None


def data_digest(*parts: Any) -> str:
    """Take arrays, and what JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part).encode())
    return hashed.hexdigest()[:16]
