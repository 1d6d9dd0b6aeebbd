"""Check and read the arguments of a call."""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
import torch

from cvf.media import Clip, MediaInput, read_batch
from cvf.models.interfaces import Tracks

_MAX_COUNT = 1_000_000


def check_options(output_type: str, **counts: object) -> None:
    """`counts` are whole numbers of at least 1, or None."""
    if output_type not in ("np", "pt", "pil"):
        raise ValueError(f"output_type must be 'np', 'pt' or 'pil', got {output_type!r}")
    for name, value in counts.items():
        if value is not None and (
            not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= _MAX_COUNT
        ):
            raise ValueError(f"{name} must be a whole number from 1 to {_MAX_COUNT:,}, got {value!r}")


def read_within_limit(source: MediaInput, last: int, frames_held: int, stills: bool = False) -> list[Clip]:
    """Read a batch, unless `frames_held` frames for each item are too many. Headers and shapes are judged first."""
    return read_batch(source, last, stills=stills, frames_held=frames_held)


def input_files(source: MediaInput) -> list[Path]:
    items = source if isinstance(source, list | tuple) else [source]
    return [Path(item).expanduser().absolute() for item in items if isinstance(item, str | os.PathLike)]


def to_tracks(paths: Sequence[np.ndarray], size: Sequence[int], working: Sequence[int], device: torch.device) -> Tracks:
    """Turn `paths` `(T + 1, N, 2)` in the pixels of frames of `size` `(H, W)` into tracks at the `working` size."""
    count = max(path.shape[1] for path in paths)
    padded = np.stack([np.pad(path, ((0, 0), (0, count - path.shape[1]), (0, 0))) for path in paths])
    points = torch.tensor((padded + 0.5) * np.divide(working, size)[::-1], dtype=torch.float32, device=device)
    valid = torch.tensor([[index < path.shape[1] for index in range(count)] for path in paths], device=device)
    return Tracks(points[:, 0], (points[:, 1:] - points[:, :1]).clamp(-4 * max(working), 4 * max(working)), valid)
