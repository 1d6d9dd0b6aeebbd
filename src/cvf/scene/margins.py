"""Continue a picture past its edges, where a moving camera looks."""

import cv2
import numpy as np

from cvf.media import resize
from cvf.motion.colours import likeness
from cvf.render import Box
from cvf.scene.inpainting import inpaint

_MIRRORED = 0.06  # of the short side: over this distance the mirror image gives way to the fill
_SURVEY_SIDE, _RIM = 96, 8  # of the copy in which the subject is looked for, and of that copy's rim
_STRANGE = 0.25  # the odds of a colour being the rim's, below which it is the subject's
_MOST_STRANGE = 0.4  # of the picture: avoiding more would leave too little to copy from


def extend(photo: np.ndarray, view: Box) -> np.ndarray:
    """`photo`, continued so that it covers `view`.

    A mirror image has no seam, but reverses text and doubles the subject. So it only starts the margin and guides its
    colours, and the rest is filled with patches of the background.
    """
    whole = Box.whole(photo.shape)
    mirrored = padded(photo, whole, view, cv2.BORDER_REFLECT)
    outside = ~padded(np.full(whole.size, 255, np.uint8), whole, view, cv2.BORDER_CONSTANT)
    inpaint(filled := mirrored.copy(), outside, padded(_subject(photo), whole, view, cv2.BORDER_CONSTANT), guided=True)
    share = np.minimum(cv2.distanceTransform(outside, cv2.DIST_L2, 3) / (_MIRRORED * min(whole.size)), 1)
    return cv2.blendLinear(filled, mirrored, share, 1 - share)


def padded(picture: np.ndarray, own: Box, wanted: Box, border: int) -> np.ndarray:
    """`picture`, which covers `own`, with margins so that it covers `wanted`."""
    margins = (own.top - wanted.top, wanted.bottom - own.bottom, own.left - wanted.left, wanted.right - own.right)
    return cv2.copyMakeBorder(picture, *margins, border)


def _subject(photo: np.ndarray) -> np.ndarray:
    """A uint8 mask of whatever has colours that are rare along the photo's rim."""
    small, rim = resize(photo, (_SURVEY_SIDE, _SURVEY_SIDE)), np.ones((_SURVEY_SIDE, _SURVEY_SIDE), bool)
    rim[_RIM:-_RIM, _RIM:-_RIM] = False
    strange = cv2.GaussianBlur(likeness(small, rim, ~rim), (0, 0), 1.5) < _STRANGE
    strange &= strange.mean() < _MOST_STRANGE
    return cv2.resize(cv2.dilate(strange * np.uint8(255), np.ones((7, 7))), photo.shape[1::-1])
