"""Find where footage is neither cut nor frozen."""

import math

import cv2
import numpy as np

from cvf.motion import is_cut

_PREVIEW_SIDE = 512  # frames are judged at no more than about this size
_CELL = 4  # pixels of the preview that are averaged each way, which removes a codec's noise
_FEWEST_CELLS = 48  # along the long side, or a distant figure in a small frame is averaged away
_SAME_LEVELS = 4  # how far a cell may differ in a frame that still shows the same picture
_LONGEST_REPEAT = 5  # 24 pictures a second in a file of 120 frames a second: a cadence, and not a stop


class Continuity:
    """Follows a video frame by frame. Any method predicts a frozen picture perfectly, so it says nothing of one."""

    def __init__(self, clip_length: int, keep_frozen: bool) -> None:
        self.longest_repeat = math.inf if keep_frozen else min(_LONGEST_REPEAT, clip_length - 1)
        self.clip_length = clip_length
        self.unbroken = 0  # frames up to the latest without a cut or a frozen stretch
        self.longest = 0  # the most that it has been
        self.count = 0
        self.froze = False
        self._shape: tuple[int, ...] = ()
        self._preview = self._picture = np.empty(0)
        self._repeats = 0

    def add(self, frame: np.ndarray) -> None:
        preview = _shrink(frame, math.ceil(max(frame.shape) / _PREVIEW_SIDE))
        cells = _shrink(preview, min(_CELL, max(1, max(preview.shape) // _FEWEST_CELLS)))
        cut = frame.shape != self._shape or is_cut(self._preview, preview)
        # Against the first frame that showed this picture, so that slow motion adds up.
        if cut or cv2.norm(cells, self._picture, cv2.NORM_INF) > _SAME_LEVELS:
            self._picture, self._repeats = cells, 0
        self._shape, self._preview = frame.shape, preview
        self._repeats += 1
        frozen = self._repeats > self.longest_repeat
        self.unbroken = 1 if cut or frozen else self.unbroken + 1
        self.longest = max(self.longest, self.unbroken)
        self.count += 1
        self.froze |= frozen

    def ends_clip(self) -> bool:
        """Whether the latest frame is the last of a clip."""
        return self.unbroken >= self.clip_length

    def is_prepared_clip(self) -> bool:
        """Whether the whole video is one clip. Somebody made it so, and fast motion in it is not taken for a cut."""
        return self.count == self.clip_length and not self.froze


def _shrink(frame: np.ndarray, factor: int) -> np.ndarray:
    height, width = (max(1, side // factor) for side in frame.shape[:2])
    return cv2.resize(frame[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
