"""What the text of every config from `mra-mm init` shares."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError
from mra_mm.formats.images import Reading

from .networks import Timm

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Sets:
    """The arguments of each part's data set. Without a test part, `test` scores the validation set.

    Paths inside the project are written from the config's folder, so that the project can move. That is the folder of
    the config or the current one, and with `movable` the data wherever it lies.
    """

    train: Arguments
    val: Arguments
    test: Arguments | None
    config: Path
    movable: bool

    def whole(self) -> "Sets":
        """The same with all training images and absolute paths, for a draft that is timed elsewhere."""
        train = {key: value for key, value in self.train.items() if key != "without"}
        return Sets(train, train, None, Path(os.devnull, "draft.py"), movable=False)

    def text(self) -> str:
        parts = dict(train_set=self.train, val_set=self.val) | (dict(test_set=self.test) if self.test else {})
        entries = (f"{name} = dict(\n{self._entries(own)})\n" for name, own in parts.items())
        text = "".join(entries) + ("" if self.test else "test_set = val_set\n")
        return 'here = r"""{{ fileDirname }}/"""  # this file\'s folder\n' + text

    def _entries(self, arguments: Arguments) -> str:
        return "".join(f"    {key}={self.value(value)},\n" for key, value in arguments.items())

    def value(self, value: Any) -> str:
        """A value as Python text. Whatever a file has put into it stays data."""
        if isinstance(value, dict):
            if wrong := [key for key in value if not key.isidentifier()]:
                raise UserError(f"{wrong[0]!r} cannot be the name of an argument.")
            return f"dict({', '.join(f'{key}={self.value(item)}' for key, item in value.items())})"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.value, value))}]"
        if not isinstance(value, Path):
            return literal(value) if isinstance(value, str) else repr(value)
        folder, path = Path(os.path.abspath(self.config)).parent, Path(os.path.abspath(value))
        if path.is_relative_to(folder):
            return f"here + {literal(os.path.relpath(path, folder))}"
        if self.movable or all(each.is_relative_to(Path.cwd()) for each in (folder, path)):
            return f"here + {literal(os.path.relpath(path, folder.resolve()))}"  # `..` leaves a link's target
        return literal(path)


@dataclass(frozen=True)
class Preparation:
    reading: Reading
    mirror: bool

    def reading_step(self) -> str:
        """The step, with a comma after it, or nothing if the stack's way of reading serves."""
        own = ", ".join(f"{key}={value}" for key, value in asdict(self.reading).items() if value is not None)
        return f'dict(type="ReadPixels", {own}), ' if own else ""

    def flip_line(self) -> str:
        return f"flip_prob = {0.5 * self.mirror}  # 0.5 also trains on mirrored images, where left and right are alike"


def literal(text: str | Path) -> str:
    """A Python string that mmengine also leaves alone: it expands `{{ ... }}` before Python reads the file."""
    quoted = json.dumps(str(text), ensure_ascii=False).replace("{", r"\x7b")
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in quoted)


def timm_entries(network: Timm, sets: Sets) -> list[str]:
    """The arguments of `TimmBackbone` that say which model it is."""
    entries = [f"model_name={literal(network.model_name)}"]
    entries += [f"model_args={sets.value(network.model_args)}"] if network.model_args else []
    own = f'init_cfg=dict(type="Pretrained", checkpoint={sets.value(network.checkpoint)})'
    return [*entries, own] if network.checkpoint else entries
