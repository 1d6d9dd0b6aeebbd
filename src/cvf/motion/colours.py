"""Which of two parts of a picture a pixel's colour belongs with."""

import numpy as np


class Colours:
    """The uint8 `picture`'s colours, to `bits` in each channel."""

    def __init__(self, picture: np.ndarray, bits: int = 3) -> None:
        red, green, blue = np.moveaxis((picture >> (8 - bits)).astype(np.intp), -1, 0)
        self.bins, self._count = (red << 2 * bits) | (green << bits) | blue, 1 << 3 * bits

    def frequencies(self, mask: np.ndarray) -> np.ndarray:
        """The share of the bool `mask` that each colour has. `bins` index it."""
        chosen = self.bins[mask]
        return (np.bincount(chosen, minlength=self._count) / max(len(chosen), 1)).astype(np.float32)

    def odds(self, this: np.ndarray, other: np.ndarray) -> np.ndarray:
        """For each colour: near 1 if it is commoner in the mask `this` than in `other`."""
        here, there = self.frequencies(this), self.frequencies(other)
        return here / (here + there + 1e-3)


def likeness(picture: np.ndarray, this: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The `odds` of each pixel of the uint8 `picture`."""
    colours = Colours(picture)
    return colours.odds(this, other)[colours.bins]
