"""A frozen network's outputs on disk, so that each is computed once."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from mmengine.dist import get_world_size
from mmengine.logging import print_log
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from mra_mm.formats.column_cache import cache_root
from mra_mm.publishing import publishing

LEFT_FREE = 2e9  # bytes of the disk
INSTALMENTS = 32  # a process counts the folder's files about this often, since others fill it too


def digest(*parts: Tensor | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(part.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        else:
            hashed.update(f"{part}\0".encode())
    return hashed.hexdigest()


class FeatureCache:
    """One file a tensor, which all runs and ranks of a user share. It holds nothing in memory.

    Args:
        gigabytes: The folder's limit. Files that nobody has used since this run began make way, the oldest first.
    """

    def __init__(self, gigabytes: float) -> None:
        self.limit, self._began = gigabytes * 1e9, time.time() - 1  # a file's clock is coarse
        self.folder, self._room, self._is_full = cache_root() / "features", 0.0, False

    def fetch(self, key: str, compute: Callable[[], Tensor]) -> Tensor:
        file = self.folder / f"{key}.safetensors"
        with suppress(OSError, SafetensorError):  # absent or damaged
            os.utime(file)
            return load(file.read_bytes())["features"]
        features = compute()
        if not self._is_full:
            try:
                self._store(file, save(dict(features=features.contiguous())))
            except FileNotFoundError:  # another rank was writing the same file
                pass
            except OSError as error:
                self._give_up(f"cannot be written ({error.strerror})")
        return features

    def _store(self, file: Path, content: bytes) -> None:
        if self._room < len(content):
            self._room = self._make_room(max(self.limit / INSTALMENTS, len(content) * get_world_size()))
        if self._room < len(content):
            self._give_up(f"has reached its {self.limit / 1e9:g} GB, or its disk is nearly full")
            return
        self._room -= len(content)
        with publishing(file) as partial:
            partial.write_bytes(content)

    def _make_room(self, wanted: float) -> float:
        """Return this rank's share of up to `wanted` bytes."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        files = sorted(
            ((file.stat(), file) for file in self.folder.glob("*.safetensors*")), key=lambda x: x[0].st_mtime
        )
        used = sum(facts.st_size for facts, _ in files)
        room = min(self.limit - used, shutil.disk_usage(self.folder).free - LEFT_FREE)
        for facts, file in files:
            if room < wanted and facts.st_mtime < self._began:
                file.unlink(missing_ok=True)
                room += facts.st_size
        return min(room, wanted) / get_world_size()

    def _give_up(self, why: str) -> None:
        self._is_full = True
        print_log(f"The cache {self.folder} {why}, so further features are computed as needed.", "current")
