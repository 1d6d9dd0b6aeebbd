"""Tell a cut from motion. Frames are uint8 RGB arrays `(H, W, 3)`."""

import cv2
import numpy as np

_PREVIEW, _THUMBNAIL = (96, 72), (32, 24)  # (width, height)
_NOISE_LEVELS, _PLAIN_LEVELS = 2, 20  # mean differences: below the first nothing changed, and above the second much did
_CONTRAST_SHARE = 0.4  # between those, a difference counts against the pictures' own contrast, so dark cuts count too
_SAME_SHOT_CORRELATION = 0.55
_REACH, _PART = 3, (5, 5)  # thumbnail pixels: how far a part may have moved, and its size
_UNEXPLAINED_SHARE = 0.42  # moving parts leave about 0.3 of the difference unexplained, and cuts 0.45 to 0.9
_BAR_LEVEL = 4  # the most that a line of a black bar averages


def cut_preview(frame: np.ndarray) -> np.ndarray:
    """All that is read of a frame here. It can be given in the frame's place."""
    return cv2.resize(frame, _PREVIEW, interpolation=cv2.INTER_AREA)


def is_cut(frame: np.ndarray, other: np.ndarray) -> bool:
    """Whether neighbouring frames belong to different shots: they differ much, and no motion explains it."""
    previews = np.stack([cut_preview(frame), cut_preview(other)])
    a, b = (cv2.resize(each, _THUMBNAIL, interpolation=cv2.INTER_AREA) for each in _without_bars(previews))
    difference = cv2.absdiff(a, b).mean()
    contrast = np.mean([cv2.meanStdDev(each)[1] for each in (a, b)])
    if difference < np.clip(_CONTRAST_SHARE * contrast, _NOISE_LEVELS, _PLAIN_LEVELS):
        return False
    if cv2.matchTemplate(a, b[3:-3, 4:-4], cv2.TM_CCOEFF_NORMED).max() >= _SAME_SHOT_CORRELATION:  # a pan or a fade
        return False
    return bool(_difference_after_moves(a, b) > _UNEXPLAINED_SHARE * difference)


def _without_bars(previews: np.ndarray) -> np.ndarray:
    """Bars match in any two shots. Black on all four sides is the ground of a sparse scene instead, and stays."""
    levels = cv2.transform(cv2.add(*previews, dtype=cv2.CV_32F), np.full((1, 3), 1 / 6))
    rows, columns = (np.flatnonzero(levels.mean(axis) > _BAR_LEVEL) for axis in (1, 0))
    if len(rows) == previews.shape[1] and len(columns):
        return previews[:, :, columns[0] : columns[-1] + 1]
    if len(columns) == previews.shape[2] and len(rows):
        return previews[:, rows[0] : rows[-1] + 1]
    return previews


def _difference_after_moves(a: np.ndarray, b: np.ndarray) -> float:
    """The mean difference once each part of `b` has been matched to the best part of `a` near it."""
    padded = cv2.copyMakeBorder(a, *[_REACH] * 4, cv2.BORDER_REPLICATE)
    height, width = b.shape[:2]
    shifted = (padded[y : y + height, x : x + width] for y, x in np.ndindex(2 * _REACH + 1, 2 * _REACH + 1))
    differences = [cv2.blur(cv2.absdiff(each, b).mean(2), _PART) for each in shifted]
    return float(np.min(differences, 0).mean())
