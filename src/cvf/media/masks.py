"""Read an object's outline as users have it."""

import os

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from cvf.media.images import naming_damage, open_image
from cvf.media.reading import existing

MaskInput = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor
_REACH = 2  # pixels by which a point may miss its mask


def read_mask(source: MaskInput, size: tuple[int, int], name: str) -> np.ndarray:
    """A bool array of `size`: what is opaque in a cut-out, or else what is bright. Errors call it `name`."""
    values = _values(source, name)
    if values.ndim == 3 and values.shape[2] == 4 and values[..., 3].min() < values[..., 3].max():
        values = values[..., 3]
    elif values.ndim == 3 and values.shape[2] in (1, 3, 4):
        values = values[..., :3].max(2)
    elif values.ndim == 3 and len(values) == 1:
        values = values[0]
    if values.ndim != 2 or values.dtype.kind not in "buif":
        raise ValueError(f"{name} must be a bool (H, W) array, an image or a path; got {values.dtype} {values.shape}")
    if values.shape != size:
        raise ValueError(f"{name} is {values.shape[1]}x{values.shape[0]}, but the picture is {size[1]}x{size[0]}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinite values")
    # Half way up serves 0/1, 0/255 and soft edges alike. Negative values are a segmenter's logits.
    mask = values > (0 if values.min() < 0 else max(values.max(), 1) / 2)
    if not mask.any():
        raise ValueError(f"{name} is empty")
    return np.ascontiguousarray(mask)


def holds(mask: np.ndarray, x: float, y: float) -> bool:
    """Whether the pixel `(x, y)` is in `mask`, or right beside it."""
    rows, columns = (np.abs(np.arange(length) - at) <= _REACH for length, at in zip(mask.shape, (y, x)))
    return bool(mask[rows][:, columns].any())


def _values(source: MaskInput, name: str) -> np.ndarray:
    if isinstance(source, Tensor):
        return source.detach().float().cpu().numpy()
    if isinstance(source, Image.Image):
        image = ImageOps.exif_transpose(source)
        is_plain = image.mode in ("1", "L", "F") or image.mode.startswith("I")
        return np.asarray(image if is_plain and not image.has_transparency_data else image.convert("RGBA"))
    if not isinstance(source, str | os.PathLike):
        return np.asarray(source)
    if (path := existing(source)).suffix.lower() == ".npy":
        return np.load(path)
    with path.open("rb") as file, naming_damage(name):
        if (opened := open_image(file, name)) is None:
            raise ValueError(f"{name} is not an image or a .npy file")
        return _values(opened, name)
