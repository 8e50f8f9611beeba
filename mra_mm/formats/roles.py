"""Telling from a name whether it stands for the training, the validation or the test part."""

import re

ROLES = ("train", "val", "test")
_WORDS = {
    "train": "train|training|trainval",
    "val": "val|valid|validation|validate|dev|eval",
    "test": "test|testing",
}
_ROLE = re.compile(
    "(?:" + "|".join(f"(?P<{role}>{words})" for role, words in _WORDS.items()) + ")(?:set|data|images?|imgs?|split)?"
)


def role(name: str) -> str | None:
    """Return "train", "val" or "test" for names such as `TrainSet`, `instances_val2017.json` and `test_images`."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return next((match.lastgroup for match in map(_ROLE.fullmatch, words) if match), None)
