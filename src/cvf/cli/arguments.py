"""Options that several commands share."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable


def number(kind: type[int] | type[float], low: float, high: float) -> Callable[[str], float]:
    """An argument type that takes a number of `kind` from `low` to `high`."""

    def convert(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            noun = "whole number" if kind is int else "number"
            raise ArgumentTypeError(f"must be a {noun} from {low:,} to {high:,}, got {text!r}")
        return value

    return convert


COUNT = number(int, 1, 1_000_000)
SEED = number(int, 0, 2**63 - 1)
FPS = number(float, 0.01, 1000)


def width_height(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*([1-9]\d*)\s*[xX,]\s*([1-9]\d*)\s*", text)):
        raise ArgumentTypeError(f"must be a width and a height such as 640x360, got {text!r}")
    return int(sides[1]), int(sides[2])


def size_limit(text: str) -> tuple[int, int]:
    sides = width_height(f"{text}x{text}" if text.isdecimal() and int(text) else text)
    if min(sides) < 2:
        raise ArgumentTypeError(f"must be at least 2 pixels, got {text!r}")
    return sides


def add_sampling(parser: ArgumentParser) -> None:
    parser.add_argument("--steps", type=COUNT, help="1 is the best guess and the usual default; 5 draws a sample")
    parser.add_argument("--seed", type=SEED, default=0)


def add_model(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--model", default=default, help=f"bundled name, folder or Hub id (default: {default})")
    parser.add_argument("--device", default="cpu", help="such as cuda (default: %(default)s)")


def checked_device(name: str) -> str:
    """The value of `--device`, if this machine can compute there."""
    import torch

    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"--device {name} is not available: {str(error).splitlines()[0][:100]}") from error
    return name
