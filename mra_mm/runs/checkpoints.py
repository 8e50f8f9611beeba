"""Our entry in a checkpoint, `meta["mra_mm"]`.

format         its version
counts         the training set's `ClassCounts`
task           "classification" or "detection"
class_weights  the key in `state_dict` of the matrix whose first rows are the classes' weights, or None
clusters       the key of each class's cluster, or None
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mra_mm.compat import prepare_engine
from mra_mm.errors import UserError
from mra_mm.formats.labelled import match_names
from mra_mm.longtail.counts import ClassCounts

from .migration import describe_by_names

# It rises only when an earlier release would misread a checkpoint. That one passes over entries that it does not know.
FORMAT_VERSION = 1

Checkpoint = dict[str, Any]


def our_meta(checkpoint: Checkpoint) -> dict[str, Any]:
    """Return our entry, to write to."""
    return checkpoint.setdefault("meta", {}).setdefault("mra_mm", {})


def stored_counts(checkpoint: Checkpoint) -> ClassCounts | None:
    stored = checkpoint.get("meta", {}).get("mra_mm", {}).get("counts")
    return ClassCounts.from_dict(stored) if stored else None


def check_format(checkpoint: Checkpoint) -> None:
    version = checkpoint.get("meta", {}).get("mra_mm", {}).get("format", 0)
    if version > FORMAT_VERSION:
        raise UserError(f"The checkpoint has format {version}; this mra_mm reads up to {FORMAT_VERSION}. Upgrade.")


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint of any format, or bare weights, into today's. No code in the file runs."""
    prepare_engine()
    from mra_mm.compat.checkpoints import read_file

    checkpoint = read_file(str(path))
    if not checkpoint.get("state_dict"):
        checkpoint = dict(state_dict=checkpoint, meta=checkpoint.pop("meta", {}))
    check_format(checkpoint)
    if "task" not in our_meta(checkpoint):
        our_meta(checkpoint).update(describe_by_names(checkpoint["state_dict"]))
    return checkpoint


def stored_classes(checkpoint: Checkpoint) -> tuple[str, ...]:
    """Return the names of a checkpoint's classes, from where we, the toolboxes or their older versions keep them."""
    counts, meta = stored_counts(checkpoint), checkpoint.get("meta", {})
    theirs = meta.get("dataset_meta", {}).get("classes") or meta.get("CLASSES") or ()
    return counts.names if counts else tuple(map(str, theirs))


def stored_labels(checkpoint: Checkpoint, names: Sequence[str]) -> dict[int, int]:
    """Map the label of each of these classes that a checkpoint has learnt, under the same name, to its label there."""
    counts, found = stored_counts(checkpoint), match_names(set(map(str, names)), stored_classes(checkpoint))
    places = {label: found[name] for label, name in enumerate(map(str, names)) if name in found}
    return {label: place for label, place in places.items() if not counts or counts.images[place]}
