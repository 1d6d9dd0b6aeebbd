"""Bring the pictures of one video to uint8 RGB, all on one scale.

A picture is `(H, W, C)`, upright, in the type that its file stores. A camera with 12 bits writes them into 16 without
saying so, and floats may run to 1 or to 255, so the values themselves must tell which of them is white.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from cvf.media.arrays import NO_PHYSICAL_VALUES
from cvf.media.clips import Clip, stack
from cvf.media.colour import over_white

Loader = Callable[[], np.ndarray]

_SAMPLED = 16  # earlier pictures that help to set the scale for the end of a video
_INTEGER_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_OVERSHOOT = 1.5  # floats pass their white after sharpening or resizing, and are clipped
_DIMMEST_PEAK = 16  # floats that stay below this are hardly a picture in 0-255


def all_frames(loaders: Sequence[Loader]) -> Iterator[np.ndarray]:
    """One at a time. If the pictures have more than 8 bits, all are first read once for their scale."""
    white = None
    for index, load in enumerate(loaders):
        picture = load()
        if white is None and picture.dtype != np.uint8:
            white = _white(chain([picture], (later() for later in loaders[index + 1 :])))
        yield _to_rgb(picture, white)


def last_frames(loaders: Sequence[Loader], count: int | None, what: str) -> Clip:
    """The last `count` frames, or all, at a cost that does not grow with the video's length."""
    start = max(0, len(loaders) - count) if count else 0
    pictures, white = [load() for load in loaders[start:]], None
    if any(picture.dtype != np.uint8 for picture in pictures):
        earlier = loaders[: start : start // _SAMPLED + 1]
        white = _white(chain(pictures, (load() for load in earlier)))
    return Clip(stack([_to_rgb(picture, white) for picture in pictures], what))


def _white(pictures: Iterable[np.ndarray]) -> float:
    low, high, is_float, widened = 0.0, 0.0, False, True
    for picture in pictures:
        if picture.dtype == np.uint8:
            continue
        colours = picture[..., :-1] if _has_alpha(picture) else picture
        if not np.isfinite(colours).all():
            raise ValueError(f"the image holds NaN or infinite values. {NO_PHYSICAL_VALUES}")
        low, high = min(low, float(colours.min())), max(high, float(colours.max()))
        is_float |= picture.dtype.kind == "f"
        widened = widened and not is_float and not (colours.astype(np.int64) % 257).any()
    if is_float:
        white = 1 if high <= _OVERSHOOT else 255
        fits = low >= white * (1 - _OVERSHOOT) and high <= white * _OVERSHOOT and (white == 1 or high >= _DIMMEST_PEAK)
    else:  # 8 bits that were widened to 16 are multiples of 257, however dark
        white = 65535 if widened else next((top for top in _INTEGER_WHITES if high <= top), 65535)
        fits = low >= 0 and high <= white
    if not fits:
        raise ValueError(
            f"the image's values run from {low:.3g} to {high:.3g}, which is not 0-1, 0-255 or a depth of up to "
            f"16 bits: scale them to one of those. {NO_PHYSICAL_VALUES}"
        )
    return white


def _to_rgb(picture: np.ndarray, white: float | None) -> np.ndarray:
    has_alpha = _has_alpha(picture)
    colours, alpha = (picture[..., :-1], picture[..., -1:]) if has_alpha else (picture, picture[..., :0])
    if picture.dtype != np.uint8:
        assert white
        colours = _to_bytes(colours, white)
        alpha = _to_bytes(alpha, max(white, alpha.max(initial=0)))
    rgb = np.broadcast_to(colours, (*colours.shape[:2], 3))
    return over_white(np.dstack([rgb, alpha])) if has_alpha else np.ascontiguousarray(rgb)


def _has_alpha(picture: np.ndarray) -> bool:
    return picture.shape[-1] in (2, 4)


def _to_bytes(values: np.ndarray, white: float) -> np.ndarray:
    return np.rint(values.astype(np.float32) * (255 / float(white))).clip(0, 255).astype(np.uint8)
