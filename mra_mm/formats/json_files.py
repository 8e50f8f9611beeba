"""Typed reading of large JSON files, with errors that name the file and the record."""

import codecs
import json
from io import BufferedReader
from pathlib import Path
from typing import Any

import msgspec

from mra_mm.errors import UserError
from mra_mm.limits import check_file_size


def open_json(path: str | Path) -> BufferedReader:
    """Open a JSON file for reading, refusing one that is missing or past the size limit."""
    try:
        check_file_size(path)
        return open(path, "rb")
    except OSError as error:
        raise UserError(f"Cannot read {Path(path).absolute()}: {error.strerror}. Check the path.") from None


def decode_json(data: Any, schema: Any, path: str | Path, expected: str) -> Any:
    """Decode the buffer ``data`` as ``schema``. ``expected`` tells the user what the file should look like."""
    view = memoryview(data)
    view = view[3:] if view[:3] == codecs.BOM_UTF8 else view
    decoder = msgspec.json.Decoder(schema, strict=False)
    try:
        try:
            return decoder.decode(view)
        except msgspec.DecodeError as error:
            if isinstance(error, msgspec.ValidationError) or "truncated" in str(error):
                raise
            # Python writes NaN and Infinity, which JSON lacks. Re-encoded they are nulls, whose record msgspec names.
            return decoder.decode(msgspec.json.encode(json.loads(bytes(view))))
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: {describe(error)}. {expected}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). Export or download it again, as UTF-8.") from None


def encode_json(content: Any, name: str) -> bytes:
    """Write annotations or results that are held in memory as their file would be, so that one reader checks both.

    They may hold NumPy's and torch's numbers, and run lengths as bytes, which is how pycocotools gives them.
    """

    def with_text_masks(records: Any) -> Any:
        return [_with_text_mask(each) for each in records] if isinstance(records, list | tuple) else records

    if isinstance(content, dict) and "annotations" in content:
        content = content | dict(annotations=with_text_masks(content["annotations"]))
    try:
        return msgspec.json.encode(with_text_masks(content), enc_hook=lambda value: value.tolist())
    except (AttributeError, TypeError, OverflowError) as error:
        raise UserError(f"Cannot read {name} ({error}). Give a path, or lists and dictionaries of numbers.") from None


def _with_text_mask(record: Any) -> Any:
    mask = record.get("segmentation") if isinstance(record, dict) else None
    if isinstance(mask, dict) and isinstance(mask.get("counts"), bytes):
        return record | dict(segmentation=mask | dict(counts=mask["counts"].decode("latin-1")))
    return record


def describe(error: msgspec.ValidationError, record: str = "") -> str:
    """Reword a validation error. ``record`` locates the decoded value when it is only a part of its file."""
    problem, _, place = str(error).partition(" - at `$")
    place = (record + place.rstrip("`")).lstrip(".")
    problem = problem.replace("got `null`", "got NaN, infinity or null")
    return f"{place}: {problem}" if place else problem
