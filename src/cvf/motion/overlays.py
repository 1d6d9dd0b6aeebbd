"""Find what is fixed to the screen: black bars, captions, logos and score boards.

Frames are uint8 RGB arrays `(H, W, 3)` of one shot, oldest first.
"""

from collections.abc import Sequence
from functools import cached_property, reduce

import cv2
import numpy as np

from cvf.motion.colours import Colours
from cvf.motion.masks import closed, grown, pieces, region_around, without_holes

Frames = Sequence[np.ndarray] | np.ndarray

_BAR_LEVEL = 32  # the brightest that a codec's ringing makes a black bar
_EDGE_STEP, _EDGE_SHARE = 16, 0.4  # a bar ends in a step of this many levels, along this much of its length
_FRINGE_LINES = 200  # a frame has one more half-dark line beside a bar for each of this many
_LEAST_LINES = 16  # of picture, between bars
_BAR_PROBES = 48  # pixels that are read along each line

_SKETCH_PIXELS = 80_000
_LEAST_TRAVEL = 1.5  # sketch pixels. Under a picture that moved less, nothing can be told from it
_SAME_LEVELS = 12  # how far an overlay's pixel may vary
_CONTRAST, _FAINT = 48, 16  # levels between an overlay and the pixels beside it
_MISMATCH = 20  # levels by which the picture's own motion fails to explain an overlay
_LEAST_SEEDS, _MAX_PIECES = 24, 16
_JOIN = 5  # sketch pixels: seeds within twice this belong to one overlay
_SEED_SHARE = 0.3  # of the edges within an overlay, which stand still. Chance leaves far fewer
_PANEL_SHARE = 0.75  # of a flat area's rim
_OWN_COLOUR = 0.7  # the odds of a colour being an overlay's, and not the picture's around it
_MAX_SHARE = 0.2  # of the frame. More that stands still is scenery, behind something large that moves


def picture_box(frames: Frames) -> tuple[slice, slice]:
    """The rows and columns inside any black bars, which need not match and may hold a subtitle."""
    height, width = frames[0].shape[:2]
    if len(frames) > 1 and picture_box(frames[-1:]) == (whole := (slice(0, height), slice(0, width))):
        return whole
    rows = _between_bars([_picked(frame, max(1, width // _BAR_PROBES), 1) for frame in frames])
    step = max(1, (rows.stop - rows.start) // _BAR_PROBES)
    return rows, _between_bars([cv2.transpose(frame[rows][::step]) for frame in frames])


def _between_bars(probes: list[np.ndarray]) -> slice:
    """`probes` has a few pixels of each line of each frame."""
    length = len(probes[0])
    lines = np.stack([reduce(cv2.max, cv2.split(each)) for each in probes]).astype(np.int16)
    # The picture is the longest run of lines that are not black throughout. A subtitle is a shorter one.
    runs = np.flatnonzero(np.diff(lines.max((0, 2)) > _BAR_LEVEL, prepend=False, append=False)).reshape(-1, 2)
    start, stop = runs[np.diff(runs).argmax()].tolist() if len(runs) else (0, 0)
    if stop - start <= max(length // 4, _LEAST_LINES):
        return slice(0, length)

    first, last = _bar_width(lines, start), _bar_width(lines[:, ::-1], length - stop)
    # A dark part of the picture hides an edge, but bars of one width come in pairs.
    if abs(start - (length - stop)) <= 2 + length // 50 and (first or last):
        first, last = max(first, start), max(last, length - stop)
    return slice(first, length - last)


def _bar_width(lines: np.ndarray, black: int) -> int:
    """How many of the first `lines` `(T, length, probes)` are a bar, if `black` of them are black but for subtitles."""
    fringe = 2 + lines.shape[1] // _FRINGE_LINES
    picture = lines[:, black + fringe]

    def is_edge(line: np.ndarray) -> bool:
        """A bar has a long straight edge in every frame. A bright thing on a dark ground does not."""
        darker = (picture - line > np.maximum(_EDGE_STEP, picture // 5)).all(0)
        return bool(darker.mean() > _EDGE_SHARE)

    if black and not (is_edge(lines[:, black - 1]) and np.median(lines[-1, :black]) <= _BAR_LEVEL):
        return 0
    # Scaling and coding leave half-dark lines beside a bar, and some files have only those.
    return next((line for line in range(black, black + fringe) if not is_edge(lines[:, line])), black + fringe)


class Sketch:
    """A frame in grey, at the size at which overlays are looked for. Each map is made when it is first needed."""

    def __init__(self, frame: np.ndarray) -> None:
        self.frame, self.step = frame, max(1, round((frame.shape[0] * frame.shape[1] / _SKETCH_PIXELS) ** 0.5))

    @cached_property
    def grey(self) -> np.ndarray:
        """Picking pixels keeps a thin stroke constant, where averaging would mix the picture into it."""
        return _grey(_picked(self.frame, self.step, self.step))

    @cached_property
    def contrast(self) -> np.ndarray:
        return cv2.morphologyEx(self.grey, cv2.MORPH_GRADIENT, None)


def find_overlay(sketches: Sequence[Sketch], matrices: np.ndarray, inside: tuple[slice, slice]) -> np.ndarray | None:
    """The bool mask `(H, W)` of the pixels that stay the same while the picture moves, or None if there are none.

    `matrices` `(T - 1, 2, 3)` give the picture's motion: from a pixel of the last frame to its place in the frame
    before, in the one before that, and so on. `inside` is the frames' `picture_box`.
    """
    frames, step = [sketch.frame for sketch in sketches], sketches[0].step
    height, width = frames[0].shape[:2]
    corners = np.array([(x, y, 1) for x in (0, width) for y in (0, height)]).T
    if len(frames) < 2 or np.abs(matrices @ corners - corners[:2]).mean(2).max() < _LEAST_TRAVEL * step:
        return None
    greys = [sketch.grey for sketch in sketches]
    spread, contrast = _spread(greys), reduce(cv2.min, (sketch.contrast for sketch in sketches))
    picture = np.zeros(spread.shape, bool)
    picture[tuple(slice(side.start // step, -(-side.stop // step)) for side in inside)] = True
    same = grown(picture, -2) & (spread <= _SAME_LEVELS)
    if np.count_nonzero(same & (contrast > _CONTRAST)) < _LEAST_SEEDS:
        return None
    mismatch = _mismatch(greys, matrices / [1, 1, step])
    edges = (contrast > _CONTRAST) & (mismatch > _MISMATCH)
    seeds = same & edges & (mismatch // 4 > spread)
    if np.count_nonzero(seeds) < _LEAST_SEEDS:
        return None

    # A faint edge proves nothing, but continues an overlay where the picture is nearly of its colour.
    faint = same & (contrast > _FAINT) & (mismatch > _MISMATCH // 3) & (mismatch // 4 > spread)
    found = np.zeros_like(seeds)
    for piece in pieces(grown(faint, _JOIN), _LEAST_SEEDS, _MAX_PIECES):
        if np.count_nonzero(piece & seeds) >= max(_LEAST_SEEDS, _SEED_SHARE * np.count_nonzero(piece & edges)):
            found |= closed(grown(piece & faint, 1), _JOIN)
    found = without_holes(found | grown(_panels(same & (sketches[-1].contrast <= _FAINT), contrast > _FAINT, found), 2))
    if not 0 < found.mean() <= _MAX_SHARE:
        return None

    near = _enlarged(found, step, (height, width))
    region, overlay = region_around(near, 0), np.zeros((height, width), bool)
    overlay[region] = near[region] & (_spread([_grey(frame[region]) for frame in frames]) <= 2 * _SAME_LEVELS)

    # What has changed in an overlay, as a clock's digits do, has the colours of its strokes and not of the picture.
    beside = grown(found, _JOIN)
    changed = grown(beside & ~same & (mismatch > _MISMATCH // 3), 1)
    odds = Colours(_picked(frames[-1], step, step)).odds(seeds & found, grown(beside, 2 * _JOIN) & ~beside)
    chosen = np.nonzero(_enlarged(changed, step, (height, width)))
    overlay[chosen] |= odds[Colours(frames[-1][chosen]).bins] > _OWN_COLOUR
    return overlay


def _enlarged(mask: np.ndarray, step: int, size: tuple[int, int]) -> np.ndarray:
    large = cv2.resize(mask.view(np.uint8), None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
    return np.ascontiguousarray(large[: size[0], : size[1]]).view(bool)


def _panels(flat: np.ndarray, edges: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The areas of `flat` that touch what was `found` and have lasting `edges` around them, as a board has."""
    count, labels = cv2.connectedComponents(flat.view(np.uint8), connectivity=4, ltype=cv2.CV_16U)
    nearby = cv2.dilate(labels, None)
    rims = np.bincount(nearby[~flat], minlength=count)
    is_panel = np.bincount(nearby[~flat & edges], minlength=count) > _PANEL_SHARE * rims
    is_panel &= np.bincount(nearby[found], minlength=count) > 0
    is_panel &= np.bincount(labels.ravel()) < _MAX_SHARE * flat.size
    return flat & is_panel[labels]


def _picked(frame: np.ndarray, across: int, down: int) -> np.ndarray:
    """`frame[::down, ::across]`, several times faster than NumPy copies it."""
    if across == down == 1:
        return frame
    size = (-(-frame.shape[1] // across), -(-frame.shape[0] // down))
    return cv2.warpAffine(frame, np.diag([across, down, 1.0])[:2], size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def _grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def _spread(greys: list[np.ndarray]) -> np.ndarray:
    return reduce(cv2.max, greys) - reduce(cv2.min, greys)


def _mismatch(greys: list[np.ndarray], matrices: np.ndarray) -> np.ndarray:
    """The mean difference between the last frame and the others, once the picture's motion is undone."""
    last, total = greys[-1], np.zeros(greys[-1].shape, np.float32)
    for grey, matrix in zip(greys[-2::-1], matrices):
        moved, flags = last.copy(), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(grey, matrix, last.shape[::-1], moved, flags, cv2.BORDER_TRANSPARENT)
        cv2.accumulate(cv2.absdiff(moved, last), total)
    return cv2.convertScaleAbs(total, alpha=1 / len(matrices))
