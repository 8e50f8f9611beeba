"""Telling whether two class names are spellings of one."""

import unicodedata


def loose_name(name: str) -> str:
    """Drop letter case and width, spacing, underscores and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()).rstrip(".")
