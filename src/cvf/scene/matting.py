"""Cut an object out at the photo's own size, with soft edges that hold none of the background's colour.

Near the outline, a pixel is a mix `I = alpha F + (1 - alpha) B` of the object's colour and the background's. Both are
estimated from the pixels around it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cvf.media import resize
from cvf.render import Box
from cvf.scene.outlines import DraggedObject

_REACH = 4.0  # sketch pixels over which colours are averaged: about one cell of a segmenter's output
_MARGIN = 10  # sketch pixels around the outline that are looked at
_COLOUR_NOISE = 30.0  # squared grey levels that are added to each variance
_MAX_EVIDENCE = 3.0  # the most that colour may add to a logit, so that it moves an outline only where that is unsure
_SNAPS = 2


class Cutout(NamedTuple):
    box: Box
    pixels: np.ndarray  # uint8 (h, w, 4), with premultiplied colours

    @property
    def alpha(self) -> np.ndarray:
        return self.pixels[..., 3]


class _Colours(NamedTuple):
    """The local mean `(h, w, 3)` and variance `(h, w)` of one side of an outline."""

    mean: np.ndarray
    variance: np.ndarray

    def log_likelihood(self, image: np.ndarray) -> np.ndarray:
        return -0.5 * _squared_length(image - self.mean) / self.variance - 1.5 * np.log(self.variance)

    def at(self, size: tuple[int, int]) -> "_Colours":
        return _Colours(*(cv2.resize(part, size[::-1]) for part in self))


def cut_out(photo: np.ndarray, found: DraggedObject) -> Cutout:
    scale = np.divide(photo.shape[:2], found.mask.shape)[::-1]
    left, top, width, height = cv2.boundingRect(found.mask.view(np.uint8))
    near = Box(left, top, left + width, top + height).grown(_MARGIN).inside(Box.whole(found.mask.shape))
    box = Box.around((near.corners * scale).round()).inside(Box.whole(photo.shape))
    image, zoom = photo[box.slices].astype(np.float32), float(scale.max())
    small, prior = resize(image, near.size), found.logits[near.slices]

    logits = prior
    for _ in range(0 if found.given is not None else _SNAPS):
        inside, outside = _sides(small, logits > 0)
        logits = prior + cv2.GaussianBlur(_evidence(small, inside, outside), (0, 0), 1.0)
    inside, outside = (side.at(box.size) for side in _sides(small, logits > 0))

    if found.given is not None:
        alpha = cv2.GaussianBlur(found.given[box.slices].astype(np.float32), (0, 0), 0.5)
    else:
        if zoom > 1:  # the photo has finer edges than the sketch
            evidence = cv2.GaussianBlur(_evidence(image, inside, outside), (0, 0), max(1.0, zoom / 3))
            logits = cv2.resize(prior, box.size[::-1], interpolation=cv2.INTER_CUBIC) + evidence
        alpha = _soft_edge(image, logits > 0, inside, outside, zoom)

    # What the mix leaves unexplained is shared between F and B by their variances. The result is I where alpha is 1.
    gain = alpha * inside.variance / (alpha**2 * inside.variance + (1 - alpha) ** 2 * outside.variance)
    weight, gain = cv2.merge([alpha] * 3), cv2.merge([gain] * 3)
    colour = inside.mean + gain * (image - outside.mean - weight * (inside.mean - outside.mean))
    premultiplied = cv2.convertScaleAbs(weight * colour.clip(0, 255))
    return Cutout(box, np.dstack([premultiplied, cv2.convertScaleAbs(alpha, alpha=255)]))


def _sides(image: np.ndarray, mask: np.ndarray) -> tuple[_Colours, _Colours]:
    """The colours inside and outside `mask`. Pixels count more the further they are from its edge."""
    inside = mask.astype(np.float32)
    depth = cv2.GaussianBlur(inside, (0, 0), _REACH / 3)
    moments = np.dstack([image, _squared_length(image)])
    sides = []
    for weight in (inside * depth**8, (1 - inside) * (1 - depth) ** 8):
        total = cv2.GaussianBlur(moments * weight[..., None], (0, 0), _REACH)
        overall = (moments * weight[..., None]).sum((0, 1)) / (weight.sum() + 1e-6)  # for pixels far from this side
        means = (total + 1e-5 * overall) / (cv2.GaussianBlur(weight, (0, 0), _REACH)[..., None] + 1e-5)
        mean = np.ascontiguousarray(means[..., :3])
        sides.append(_Colours(mean, (means[..., 3] - _squared_length(mean)).clip(min=0) / 3 + _COLOUR_NOISE))
    return sides[0], sides[1]


def _evidence(image: np.ndarray, inside: _Colours, outside: _Colours) -> np.ndarray:
    """The log of how much likelier each pixel's colour is in the object than outside it."""
    return (inside.log_likelihood(image) - outside.log_likelihood(image)).clip(-_MAX_EVIDENCE, _MAX_EVIDENCE)


def _soft_edge(image: np.ndarray, mask: np.ndarray, inside: _Colours, outside: _Colours, zoom: float) -> np.ndarray:
    """Alpha by projection onto the line from B to F, near the edge and as far as those two differ."""
    hard = mask.astype(np.float32)
    smooth = cv2.GaussianBlur(hard, (0, 0), max(0.7, 0.35 * zoom))
    around = cv2.GaussianBlur(hard, (0, 0), 1.2 * zoom)
    contrast = inside.mean - outside.mean
    separation = _squared_length(contrast)
    projected = _summed((image - outside.mean) * contrast) / (separation + 1e-3)
    projected = (1.2 * projected - 0.1).clip(0, 1)  # a tenth at each end is noise
    trust = separation / (separation + 6 * (inside.variance + outside.variance))
    alpha = smooth + (projected - smooth) * trust * (12 * around * (1 - around)).clip(0, 1)
    return (1.1 * alpha - 0.05).clip(0, 1)


def _squared_length(colours: np.ndarray) -> np.ndarray:
    return _summed(colours * colours)


def _summed(colours: np.ndarray) -> np.ndarray:
    """Over the channels; several times faster than NumPy's sum over a short last axis."""
    return cv2.transform(colours, np.ones((1, 3), np.float32))
