"""The `mra-mm` command. Each module has `add_arguments` and `run`, which calls the API with the arguments' names."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from mra_mm.errors import UserError, as_user_errors

COMMANDS = {
    "inspect": "describe a data set's classes, imbalance and problems",
    "init": "write a config for a data set and this machine",
    "train": "train a config",
    "test": "score a trained model on its own test set, or on other data",
    "report": "write one HTML page about a run, or several side by side",
    "compare": "give the differences between runs, with paired intervals",
    "suspects": "list a data set's likely wrong labels, with pictures",
    "predict": "run a trained model on images, to JSON and pictures",
    "export": "write a trained model's config and weights for inference",
    "demo": "train small models on generated data, with no download",
    "evaluate": "score a results file against a detection set",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mra-mm", description="Long-tailed detection and classification.")
    commands = parser.add_subparsers(dest="command", required=True)
    if argv is None:
        _leave_ascii_locale()
        argv = sys.argv[1:]
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            import_module(f"{__name__}.{name}").add_arguments(subparser)
    arguments = vars(parser.parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may have letters that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", "Image size .* decompression bomb")  # Pillow warns from half of our limit
    try:
        with as_user_errors(), ExitStack() as at_the_end:
            at_the_end.callback(sys.stdout.flush)
            import_module(f"{__name__}.{arguments.pop('command')}").run(**arguments)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except UserError as error:
        print(f"mra-mm: {error}", file=sys.stderr)
        return 1
    return 0


def _leave_ascii_locale() -> None:
    """There Python can neither name a file with an accent nor log it. Its UTF-8 mode is chosen at its start."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | dict(PYTHONUTF8="1"))
