"""Typed reading of large JSON files, with errors that name the file and the record."""

import codecs
import gzip
import json
import tempfile
import zlib
from io import BufferedRandom, BufferedReader
from pathlib import Path
from typing import Any

import msgspec

from mra_mm.errors import UserError
from mra_mm.limits import MAX_UNPACKED_BYTES, check_file_size

JSON_SUFFIXES = (".json", ".json.gz")


def open_json(path: str | Path) -> BufferedReader | BufferedRandom:
    """Open a JSON file for reading, refusing one that is missing or past the size limit. A `.gz` file is unpacked."""
    try:
        check_file_size(path)
        return _unpacked(path) if str(path).lower().endswith(".gz") else open(path, "rb")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Export or download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {Path(path).absolute()}: {error.strerror}. Check the path.") from None


def _unpacked(path: str | Path) -> BufferedRandom:
    """On disk, so that it can be mapped into memory like any other."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    with gzip.open(path) as packed:
        while chunk := packed.read(2**24):
            if file.tell() + len(chunk) > MAX_UNPACKED_BYTES:
                raise UserError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB, which is the limit. Unpack it."
                )
            file.write(chunk)
    file.seek(0)
    return file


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


def describe(error: msgspec.DecodeError, record: str = "") -> str:
    """Reword a validation error. ``record`` locates the decoded value when it is only a part of its file."""
    problem, _, place = str(error).partition(" - at `$")
    place = (record + place.rstrip("`")).lstrip(".")
    problem = problem.replace("got `null`", "got NaN, infinity or null")
    return f"{place}: {problem}" if place else problem
