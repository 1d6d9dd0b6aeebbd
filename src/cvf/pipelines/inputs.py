"""Check and read the arguments of a call."""

import math
import os
from collections.abc import Collection
from numbers import Integral
from pathlib import Path
from typing import get_args

from cvf.media import MediaInput
from cvf.pipelines.results import OutputType

_MAX_COUNT = 1_000_000
STREAM_FRAMES = 4  # that even a stream holds at once


def check_options(output_type: str, **counts: object) -> None:
    """`counts` are whole numbers of at least 1, or None."""
    if output_type not in get_args(OutputType):
        raise ValueError(f"output_type must be 'np', 'uint8', 'pt' or 'pil', got {output_type!r}")
    for name, value in counts.items():
        if value is not None and (
            not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= _MAX_COUNT
        ):
            raise ValueError(f"{name} must be a whole number from 1 to {_MAX_COUNT:,}, got {value!r}")


def refuse_unknown(options: Collection[str]) -> None:
    if options:
        name = min(options)
        advice = ". Conditioning on actions is not supported: trajectories= steers" if "action" in name else ""
        raise TypeError(f"a prediction has no option {name!r}{advice}")


def float_frames(count: int, output_type: OutputType) -> int:
    """How many float32 frames take the memory of `count` frames of `output_type`, which is what the limit counts.

    All but tensors can be held as bytes.
    """
    return max(STREAM_FRAMES, count if output_type == "pt" else math.ceil(count / 4))


def input_files(source: MediaInput) -> list[Path]:
    if isinstance(source, list | tuple):
        return [path for item in source for path in input_files(item)]
    return [Path(source).expanduser().absolute()] if isinstance(source, str | os.PathLike) else []
