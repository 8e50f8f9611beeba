"""Telling what an earlier `predict` wrote into a folder from a user's files."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image

from mra_mm.outputs import starts_with
from mra_mm.publishing import publish_text

RESULTS_FILE = "predictions.json"
PICTURES_LIST = ".pictures.json"  # each picture's checksum


class OwnOutput:
    def __init__(self, folder: Path) -> None:
        self._folder, self._pictures = folder.resolve(), dict[str, int]()
        with suppress(OSError, ValueError, TypeError):
            self._pictures |= json.loads((folder / PICTURES_LIST).read_bytes())
        results = folder / RESULTS_FILE
        self._results = results.is_file() and starts_with(results, '[\n{"image": ')
        self._unlisted = self._results and not (folder / PICTURES_LIST).exists()  # release 0.1.0 kept no list

    def holds(self, file: Path) -> bool:
        if file.name == RESULTS_FILE:
            return self._results
        return self._unlisted or self._pictures.get(os.path.relpath(file, self._folder)) == zlib.crc32(
            file.read_bytes()
        )

    @contextmanager
    def noting(self) -> Iterator[None]:
        """The pictures that are saved in here stay ours, also if the command is broken off."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            yield
        finally:
            if self._pictures or not self._unlisted:
                publish_text(self._folder / PICTURES_LIST, json.dumps(self._pictures))

    def save(self, picture: Image.Image, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # never through a link
        picture.save(file, quality=90, compress_level=1)
        self._pictures[os.path.relpath(file, self._folder)] = zlib.crc32(file.read_bytes())
