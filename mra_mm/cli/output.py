"""Printing a command's result as text or as JSON."""

import argparse
import json
from collections.abc import Callable
from typing import Any

from mra_mm.arguments import silent


def add_json_argument(parser: argparse.ArgumentParser, what: str = "print one JSON object") -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help=what)


def add_analysis_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--intervals", action="store_true", help="add each score's 95%% interval")
    parser.add_argument("--errors", action="store_true", help="add the mistakes by kind, and precision, recall and F1")
    parser.add_argument("--threshold", type=float, metavar="S", help="--errors, with one threshold for all detections")


def print_result(function: Callable[..., Any], as_json: bool, arguments: dict[str, Any]) -> Any:
    result = function(**arguments, echo=silent if as_json else print)
    if as_json:
        print(json.dumps(result))
    return result
