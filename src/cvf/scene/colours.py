"""Which of two parts of a picture a pixel's colour belongs with."""

import numpy as np

_LEVELS = 8  # of each channel, in a histogram


def likeness(picture: np.ndarray, this: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each pixel of the uint8 `picture`: near 1 if its colour is commoner in the mask `this` than in `other`."""
    colours = (picture // (256 // _LEVELS)) @ _LEVELS ** np.arange(3)
    here, there = (np.bincount(colours[part], minlength=_LEVELS**3) / (part.sum() + 1) for part in (this, other))
    return (here / (here + there + 1e-3)).astype(np.float32)[colours]
