"""Reading a user's text file."""

import os
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.limits import check_file_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_text(file: str | Path) -> str:
    """Return a UTF-8 file's text, with every kind of line end as a newline."""
    try:
        check_file_size(file)
        with open(file, "rb") as stream:
            content = stream.read()
    except OSError as error:
        raise UserError(f"Cannot read {os.path.abspath(file)}: {error.strerror}. Check the path.") from None
    if content.startswith(_WORKBOOK_STARTS):
        raise workbook_error(file)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(file, error.object.count(b"\n", 0, error.start)) from None
    if "\0" in text:  # UTF-16 without its mark
        raise _not_utf8(file, text.count("\n", 0, text.index("\0")))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def workbook_error(file: str | Path) -> UserError:
    return UserError(f'{file} is a workbook or an archive, not text. In a spreadsheet, save the sheet as "CSV UTF-8".')


def _not_utf8(file: str | Path, lines_before: int) -> UserError:
    return UserError(
        f'{file}, line {lines_before + 1}: not UTF-8 text. Save the file as UTF-8, which Excel calls "CSV UTF-8".'
    )
