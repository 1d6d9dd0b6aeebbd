"""A layer's pixels in the form that OpenCV samples fastest. That is made once, and lasts as long as the pixels do."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

Method = Literal["bicubic", "doubled", "bilinear"]

_OUTER_WEIGHT = -0.1875  # that OpenCV's bicubic kernel gives, halfway between two pixels, to the two beyond them


class Source(NamedTuple):
    pictures: list[np.ndarray]  # uint8 (h, w, 3 or 4)
    scale: int  # a pixel of the layer lies at this many times its index
    interpolation: int
    border: int


_prepared = WeakIdKeyDictionary()


def prepare(pixels: Tensor, method: Method) -> Source:
    """For `pixels` `(B, C, h, w)`, as in a `Layer`."""
    sources: dict[Method, Source] = _prepared.setdefault(pixels, {})
    if method not in sources:
        sources[method] = _source(pixels, method)
    return sources[method]


def _source(pixels: Tensor, method: Method) -> Source:
    in_bytes = pixels if pixels.dtype == torch.uint8 else pixels.mul(255).round_().clamp_(0, 255).byte()
    pictures = list(in_bytes.detach().movedim(1, -1).contiguous().numpy())
    # Repeating the edge is slow, and where that is clear, nothing is the same.
    border = cv2.BORDER_CONSTANT if all(map(_has_clear_edge, pictures)) else cv2.BORDER_REPLICATE
    if method == "bicubic":
        return Source(pictures, 1, cv2.INTER_CUBIC, border)
    if pixels.shape[1] == 3:  # four channels are sampled bilinearly in under half the time of three
        pictures = [cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA) for picture in pictures]
    if method == "doubled":
        return Source(list(map(_doubled, pictures)), 2, cv2.INTER_LINEAR, border)
    return Source(pictures, 1, cv2.INTER_LINEAR, border)


def _has_clear_edge(picture: np.ndarray) -> bool:
    return picture.shape[2] == 4 and not (picture[[0, -1]].any() or picture[:, [0, -1]].any())


def _doubled(picture: np.ndarray) -> np.ndarray:
    """The four-channel `picture` with a bicubic sample between each two pixels. Its own stay exactly as they are."""
    height, width = picture.shape[:2]
    padded = cv2.copyMakeBorder(picture, 1, 2, 1, 2, cv2.BORDER_REPLICATE)
    between = _halfway([padded[:, start : start + width] for start in range(4)])
    # With a pixel's four bytes as one number, merging two pictures interleaves their columns.
    wide = cv2.merge([each.view(np.int32) for each in (padded[:, 1:-2], between)]).view(np.uint8)
    wide = wide.reshape(height + 3, 2 * width, 4)
    doubled = np.empty((2 * height, 2 * width, 4), np.uint8)
    doubled[::2], doubled[1::2] = wide[1:-2], _halfway([wide[start : start + height] for start in range(4)])
    return doubled


def _halfway(neighbours: list[np.ndarray]) -> np.ndarray:
    """Between the middle two of four pictures, each a pixel on from the one before."""
    before, left, right, after = neighbours
    inner, outer = cv2.addWeighted(left, 0.5, right, 0.5, 0), cv2.addWeighted(before, 0.5, after, 0.5, 0)
    return cv2.addWeighted(inner, 1 - _OUTER_WEIGHT, outer, _OUTER_WEIGHT, 0, inner)
