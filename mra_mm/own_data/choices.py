"""What the caller of `init` has chosen."""

from dataclasses import dataclass
from pathlib import Path

from .machine import Machine


@dataclass(frozen=True)
class Choices:
    machine: Machine
    minutes: float
    method: str
    mirror: bool
    backbone: str | None
    weights: Path | None
