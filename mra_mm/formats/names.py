"""Comparing, ordering and listing names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

SHOWN = 10
_WHOLE_NUMBER = re.compile(r"0*([0-9]{1,18})(?:[.,]0+)?")


def loose_name(name: str) -> str:
    """Drop letter case and width, spacing, underscores and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()).rstrip(".")


def whole_number(name: str) -> int | None:
    """Return 7 for `7`, and for the `07` and `7.0` between which spreadsheets convert."""
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(name)) else None


def in_label_order(names: Iterable[str]) -> list[str]:
    """Return the distinct names in order, with numbers by value: 1, 2, 10."""

    def key(name: str) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]{1,18})", name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

    return sorted(set(names), key=key)


def listed(what: str, items: Sequence[object]) -> list[str]:
    """Return a sentence that counts the items and names the first few, or none if there is no item."""
    more = ", ..." if len(items) > SHOWN else ""
    return [f"{what} ({len(items):,}): {', '.join(map(repr, items[:SHOWN]))}{more}"] if len(items) else []


def composed(name: str) -> str:
    """macOS stores accents apart from their letters, so one class could get two names."""
    return unicodedata.normalize("NFC", name)
