"""The `mra-mm` command. Each module has `add_arguments` and `run`, and imports torch only inside `run`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from mra_mm.errors import UserError

COMMANDS = {
    "train": "train a config",
    "test": "score a checkpoint",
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
    try:
        import_module(f"{__name__}.{args.command}").run(args)
    except UserError as error:
        # A data loader's worker prefixes its own traceback to the message.
        print(f"mra-mm: {str(error).rpartition('UserError: ')[2].strip()}", file=sys.stderr)
        return 1
    return 0
