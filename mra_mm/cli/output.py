"""Printing a command's result as text or as JSON."""

import argparse
import json
from collections.abc import Callable
from typing import Any

from mra_mm.arguments import silent


def add_json_argument(parser: argparse.ArgumentParser, what: str = "print one JSON object") -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help=what)


def print_result(function: Callable[..., Any], as_json: bool, arguments: dict[str, Any]) -> Any:
    result = function(**arguments, echo=silent if as_json else print)
    if as_json:
        print(json.dumps(result))
    return result
