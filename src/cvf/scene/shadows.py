"""Find the shadow that an object casts on what it touches, so that it goes along and leaves no dark outline behind.

The ground is continued from further out towards the object. Shadow is what is darker than that, and no darker than all
that lies between it and the object. It is looked for only on plain ground, which is also where it would be missed.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cvf.media import resize
from cvf.motion.masks import region_around, shares
from cvf.render import Box

_SIDE = 256  # the long side of the copy that is searched
_REACH = 9  # pixels of that copy, from the object. Further out, scenery is taken for shadow more often
_RING = 5  # the width of the ground that is read, beyond that
_CONTACT = 2.5  # pixels within which a shadow must begin. Nearer ones are partly the object
_GROUND_BLUR = 7.0
_PLAIN = (0.16, 0.3)  # how much the ground's brightness varies, as a share of it: from wholly plain to not at all
_LEAST_GROUND = 30  # grey levels. No shadow shows on a darker ground
_FAINT = 0.05  # a darkness that the ground's own unevenness makes
_SAME_HUE = (0.12, 0.25)  # how far a shadow's colour strays from the dimmed ground's, as a share of the ground's
_ABOVE = (-0.6, -0.2)  # the downward part of the way from the object. What is dark above one is mostly scenery
_TINTS = (0.5, 2.0)
_DEEP = 0.3  # a darker shadow hides too much of the ground to be divided out of it


class _Ground(NamedTuple):
    colour: np.ndarray  # (h, w, 3)
    level: np.ndarray  # its brightness
    variation: np.ndarray  # how much that varies nearby, as a share of it


class Shadow(NamedTuple):
    box: Box
    darkness: np.ndarray  # uint8 (h, w): how much of the light it takes, out of 255
    tint: np.ndarray  # (3,): that of each colour, in proportion. Light that reaches a shadow has bounced off the ground

    def deep(self) -> np.ndarray:
        return self.darkness > 255 * _DEEP

    def lift(self, photo: np.ndarray) -> None:
        """Give the uint8 `photo` its light back, in place. What was `deep` is left to be filled."""
        light = cv2.bitwise_not(cv2.transform(cv2.min(self.darkness, round(255 * _DEEP)), self.tint[:, None]))
        cv2.divide(photo[self.box.slices], light, photo[self.box.slices], 255)


def find_shadow(photo: np.ndarray, mask: np.ndarray) -> Shadow | None:
    """Of the object in the bool `mask`, which is stretched over the uint8 `photo`."""
    size = tuple(max(1, round(side * _SIDE / max(mask.shape))) for side in mask.shape)
    inside = shares(mask, size) > 0.5
    if not inside.any() or min(size) < 2:
        return None
    region = region_around(inside, _REACH + _RING)
    scale = np.divide(photo.shape[:2], size)[::-1]
    box = Box.around((Box.of(region).corners * scale).round())
    distance = cv2.distanceTransform((~inside[region]).view(np.uint8), cv2.DIST_L2, 5)
    picture = resize(photo[box.slices], distance.shape).astype(np.float32)

    ground = _ground(picture, (distance > _REACH) & (distance <= _REACH + _RING))
    darkness = _attached(_darkness(picture, ground), distance)
    darkness *= np.interp(np.gradient(cv2.GaussianBlur(distance, (0, 0), 2), axis=0), _ABOVE, (0, 1))
    darkness *= np.interp(distance, (0.7 * _REACH, _REACH), (1, 0))
    if darkness.max() < _DEEP / 2:
        return None
    lack = (1 - picture / (ground.colour + 1))[distance > _CONTACT].T @ darkness[distance > _CONTACT]
    tint = (lack / max(lack.mean(), 1e-3)).clip(*_TINTS)
    in_bytes = cv2.convertScaleAbs(cv2.GaussianBlur(darkness, (0, 0), 0.6), alpha=255)
    return Shadow(box, cv2.resize(in_bytes, box.size[::-1]), tint)


def _ground(picture: np.ndarray, ring: np.ndarray) -> _Ground:
    """What the bool `ring` shows, continued inwards."""
    weight = ring.astype(np.float32)
    moments = np.dstack([picture, np.square(picture.mean(2))]) * weight[..., None]
    means = cv2.GaussianBlur(moments, (0, 0), _GROUND_BLUR)
    means /= cv2.GaussianBlur(weight, (0, 0), _GROUND_BLUR)[..., None] + 1e-5
    level = means[..., :3].mean(2) + 1e-3
    return _Ground(means[..., :3], level, np.sqrt((means[..., 3] - level**2).clip(min=0)) / level)


def _darkness(picture: np.ndarray, ground: _Ground) -> np.ndarray:
    """The share of the ground's light that each pixel lacks, as far as that can be a shadow."""
    light = picture.mean(2) / ground.level
    stray = np.abs(picture - light[..., None] * ground.colour).max(2) / ground.level
    trust = np.interp(ground.variation, _PLAIN, (1, 0)) * np.interp(stray, _SAME_HUE, (1, 0))
    trust *= ground.level > _LEAST_GROUND
    return (trust * ((1 - light - _FAINT) / (1 - _FAINT)).clip(min=0)).astype(np.float32)


def _attached(darkness: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """`darkness`, where it leads to the object without growing lighter on the way. It goes on under its rim."""
    kept = darkness * ((distance > 1) & (distance <= _CONTACT))
    kept = np.where(distance <= 1, cv2.dilate(kept, np.ones((3, 3))), kept)
    for step in np.arange(_CONTACT, _REACH):
        ring = (distance > step) & (distance <= step + 1)
        kept[ring] = np.minimum(darkness, cv2.dilate(kept, np.ones((3, 3))))[ring]
    return kept
