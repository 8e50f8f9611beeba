"""The `mra-mm` command. Each module has `add_arguments` and `run`, and imports torch only inside `run`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from mra_mm.errors import UserError

COMMANDS = {
    "inspect": "describe a data set's classes, imbalance and problems",
    "init": "write a config for a data set and this machine",
    "train": "train a config",
    "test": "score a checkpoint",
    "report": "write one HTML page about a run, or several side by side",
    "predict": "run a trained model on images, to JSON and pictures",
    "export": "write a trained model's config and weights for inference",
    "demo": "train small models on generated data, with no download",
    "evaluate": "score a results file against LVIS or COCO annotations",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mra-mm", description="Long-tailed detection and classification.")
    commands = parser.add_subparsers(dest="command", required=True)
    argv = sys.argv[1:] if argv is None else argv
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            import_module(f"{__name__}.{name}").add_arguments(subparser)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may have letters that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        import_module(f"{__name__}.{args.command}").run(args)
    except UserError as error:
        # A data loader's worker prefixes its own traceback to the message.
        print(f"mra-mm: {str(error).rpartition('UserError: ')[2].strip()}", file=sys.stderr)
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        print(f"mra-mm: {error.filename}: {error.strerror}.", file=sys.stderr)
        return 1
    return 0
