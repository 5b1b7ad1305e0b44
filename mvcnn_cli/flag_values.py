"""Checks of the values that flags take, for argparse's `type`."""

import argparse
import ast
import contextlib
import re
from collections.abc import Callable
from typing import Any


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number, {least} or more: {text!r}")
        return int(text)

    return whole_number


def probability(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number from 0 to 1: {text!r}")


def precision(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number above 0 and below 1, as 0.95: {text!r}")


def option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE: {text!r}")
    try:
        parsed = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        parsed = value
    return name.replace("-", "_"), parsed


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535: {text!r}")
    return int(text)


def model_name(text: str) -> str:
    if not re.fullmatch("[^/:]+", text):
        raise argparse.ArgumentTypeError(f"expected a name without '/' or ':': {text!r}")
    return text
