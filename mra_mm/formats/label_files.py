"""Telling a folder's label files from its notes and settings, by their start. A damaged one passes."""

import gzip
import re
import zlib
from pathlib import Path

from .image_files import entries
from .json_files import JSON_SUFFIXES
from .roles import role
from .tables import IMAGE_NAME, LABEL_HEADINGS, PATH_HEADINGS, TABLE_SUFFIXES, heading
from .yolo import YAML_SUFFIXES, describes_set

_SUFFIXES = (*JSON_SUFFIXES, *TABLE_SUFFIXES, *YAML_SUFFIXES)
_MOST_TEXT_FILES = 100  # more are YOLO's, one for each image


def label_files(folder: Path) -> list[Path]:
    files = [
        folder / entry.name for entry in entries(folder) if entry.name.lower().endswith(_SUFFIXES) and entry.is_file()
    ]
    texts = {file for file in files if file.suffix.lower() == ".txt"}
    skipped = texts if len(texts) > _MOST_TEXT_FILES else set()
    return [file for file in files if file not in skipped and _has_labels(file) and not _is_earlier_split(file)]


def _has_labels(file: Path) -> bool:
    name = file.name.lower()
    if name.endswith(YAML_SUFFIXES):
        return describes_set(file)
    try:
        with gzip.open(file) if name.endswith(".gz") else file.open("rb") as stream:
            start = (
                stream.read(2**20 if name.endswith(JSON_SUFFIXES) else 8192).decode(errors="ignore").replace("\0", "")
            )
    except (OSError, EOFError, zlib.error):
        return False
    if name.endswith(JSON_SUFFIXES):
        return re.search(r'"(images|annotations|categories)"\s*:\s*\[\s*\{', start) is not None
    if "submission" in name:  # a competition's example of an answer
        return False
    lines = [line for line in start.splitlines() if line.strip(" \t,;")]
    if 2 * sum(IMAGE_NAME.search(line) is not None for line in lines) >= max(len(lines), 2):
        return True
    # Ids without a suffix. `id,name` is a list of classes.
    headers = [set(map(heading, re.split("[\t;,|]", line))) for line in lines[:5]]
    ids = any(len(each) > 1 and each & set(PATH_HEADINGS) - {"id", "name"} for each in headers)
    named = role(name) or re.search("label|truth", name)
    return not name.endswith(".txt") and bool(
        ids or any("id" in each and "name" not in each and (named or each & set(LABEL_HEADINGS)) for each in headers)
    )


def _is_earlier_split(file: Path) -> bool:
    """Release 0.1.0's `init` wrote NAME.train.json and NAME.val.json beside NAME.py, whose first line says so."""
    config = file.with_name(re.sub(r"\.(train|val)\.json$", ".py", file.name))
    text = config.read_text(errors="ignore") if config != file and config.is_file() else ""
    return "held out with seed" in text.partition("\n")[0] and file.name in text and "held_out.json" not in text
