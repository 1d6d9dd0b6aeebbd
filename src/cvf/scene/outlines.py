"""Which trajectories hold which object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from cvf.media import resize
from cvf.motion.colours import likeness
from cvf.scene.aiming import near_miss
from cvf.scene.anchors import edge_lines


class Outliner(Protocol):
    @property
    def is_reliable(self) -> bool:
        """Whether its outlines can be taken without the tracks' confirmation."""

    def __call__(self, photo: np.ndarray, point: np.ndarray, pins: np.ndarray) -> np.ndarray | None:
        """Logits, at the uint8 `photo`'s size, of the object at `point` `(x, y)`; None if it makes out no object."""


SKETCH_SIDE = 512  # outlines are found and compared on a copy of the photo that is at most this long
MAX_OBJECTS = 8  # that are looked for; the user's own masks are not counted
_SURE = 12.0  # the logit of what the user has said
_GRIP = 0.015  # of the long side: what a point takes along if it just missed its object
_FRAY = 2
_SEE_THROUGH = 0.65  # the odds, by colour, above which a hole in an outline shows the background
# Shares of the photo's area, its perimeter, its top edge and one side. Subjects are mostly cut off at the bottom.
_BACKDROP_AREA, _BACKDROP_EDGE, _BACKDROP_TOP, _BACKDROP_SIDES = 0.65, 0.25, 0.25, 0.35
_BACKDROP_BAND = 0.1  # of both sides at once, as a road or a lake has


@dataclass
class DraggedObject:
    """An outline, and the numbers of the trajectories that start in it."""

    logits: np.ndarray  # at the sketch's size, positive inside
    members: list[int]
    given: np.ndarray | None = None  # the user's own mask, at the photo's size

    @cached_property
    def mask(self) -> np.ndarray:
        return self.logits > 0


def sketch_size(size: tuple[int, ...]) -> tuple[int, int]:
    scale = min(1.0, SKETCH_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def find_objects(
    photo: np.ndarray,
    paths: np.ndarray,
    masks: Sequence[np.ndarray | None],
    wanted: np.ndarray,
    outliner: Outliner | None,
) -> list[DraggedObject]:
    """The objects that `paths` hold, from the furthest to the nearest. The other paths hold the background.

    Args:
        paths: Complex `(T + 1, N)`, in the photo's pixels.
        masks: For each path, the user's outline or None. Paths whose masks are the same array hold one object.
        wanted: For each path, whether to look for the object at its start. The others only join one that they are on.
    """
    size = sketch_size(photo.shape[:2])
    scale = np.divide(size, photo.shape[:2])
    points = np.stack([paths[0].real * scale[1], paths[0].imag * scale[0]], 1)
    columns, rows = points.astype(int).clip(0, np.subtract(size[::-1], 1)).T
    travel = np.abs(paths - paths[0]).max(0)

    given: dict[int, DraggedObject] = {}
    for index, mask in enumerate(masks):
        if mask is not None:
            if id(mask) not in given:
                coverage = resize(mask.view(np.uint8) * np.uint8(255), size)
                given[id(mask)] = DraggedObject(np.where(coverage > 0, _SURE, -_SURE).astype(np.float32), [], mask)
            given[id(mask)].members.append(index)
    covered = np.any([np.zeros(size, bool), *(found.mask for found in given.values())], 0)

    objects: list[DraggedObject] = []
    sketch, pins, attempts = resize(photo, size), points[travel == 0], 0
    for index in np.argsort(-travel, kind="stable").tolist():
        if outliner is None or attempts == MAX_OBJECTS:
            break
        if not wanted[index] or masks[index] is not None or covered[rows[index], columns[index]]:
            continue
        attempts += 1
        logits = outliner(sketch, points[index], pins)
        aim = None if _is_object(logits) else near_miss(sketch, points[index])
        if aim is not None and _is_object(beside := outliner(sketch, aim, pins)):
            logits, (columns[index], rows[index]) = beside, aim
        if logits is None:
            continue
        logits = _tidied(sketch, logits, rows[index], columns[index])
        for theirs in given.values():
            logits[theirs.mask] = -_SURE
        covered |= logits > 0
        if _is_object(logits):
            objects = _joined(objects, DraggedObject(logits, [index]), paths - paths[0])

    # A path without a mask of its own holds the smallest object that it starts on.
    objects = sorted([*given.values(), *objects], key=lambda found: found.mask.sum())
    taken = {index for found in objects for index in found.members}
    for found in objects:
        found.members += [index for index in np.flatnonzero(found.mask[rows, columns]).tolist() if index not in taken]
        taken.update(found.members)
    return _by_depth([_gripped(found, rows[found.members], columns[found.members]) for found in objects])


def _gripped(found: DraggedObject, rows: np.ndarray, columns: np.ndarray) -> DraggedObject:
    """`found`, made certain to hold the points that start on its edge, as it does the first."""
    if found.given is not None or len(rows) > MAX_OBJECTS:
        return found
    logits = found.logits.copy()
    for row, column in zip(rows, columns):
        _take_hold(logits, row, column)
    return DraggedObject(logits, found.members)


def _take_hold(logits: np.ndarray, row: int, column: int) -> None:
    if (logits[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] <= 1).any():
        cv2.circle(logits, (int(column), int(row)), _grip(logits), _SURE, -1)


def _grip(sketch: np.ndarray) -> int:
    return max(2, round(_GRIP * max(sketch.shape[:2])))


def _tidied(sketch: np.ndarray, logits: np.ndarray, row: int, column: int) -> np.ndarray:
    """The outline without specks and false holes, and certain to hold the point that it was asked about."""
    logits, grip = logits.copy(), _grip(sketch)
    _take_hold(logits, row, column)

    # An outline frays in the last pixels before the frame's edge.
    if min(logits.shape) > 4 * _FRAY:
        logits = np.maximum(logits, np.pad(logits[_FRAY:-_FRAY, _FRAY:-_FRAY], _FRAY, "edge"))

    # Pieces that are a grip apart count as one: a thin leg is often broken, and a strap cuts a body in two.
    inside = logits > 0
    labels = cv2.connectedComponents(cv2.dilate(inside.view(np.uint8), np.ones((grip, grip))))[1]
    logits[inside & (labels != labels[row, column])] = -_SURE

    inside = logits > 0
    logits[_filled_holes(sketch, inside, grip)] = _SURE / 2
    return logits


def _filled_holes(sketch: np.ndarray, inside: np.ndarray, grip: int) -> np.ndarray:
    """The holes in `inside` that belong to it, such as the coffee in a cup. Those that show the background do not."""
    count, labels = cv2.connectedComponents(np.pad(~inside, 1, constant_values=True).view(np.uint8), connectivity=4)
    outside, labels = labels[0, 0], labels[1:-1, 1:-1]
    if count <= 2:
        return np.zeros_like(inside)
    around = cv2.dilate(inside.view(np.uint8), np.ones((6 * grip, 6 * grip))).view(bool) & (labels == outside)
    areas = np.bincount(labels.ravel(), minlength=count)
    like_background = np.bincount(labels.ravel(), likeness(sketch, around, inside).ravel(), count) / (areas + 1)
    is_filled = (like_background < _SEE_THROUGH) | (areas < grip**2)
    is_filled[[0, outside]] = False
    return is_filled[labels]


def _is_object(logits: np.ndarray | None) -> bool:
    return logits is not None and bool(logits.max() > 0) and not _is_backdrop(logits > 0)


def _is_backdrop(mask: np.ndarray) -> bool:
    """Whether `mask` is sky, ground or a face that fills the frame. Those have no far side to show, so they bend."""
    lines = edge_lines(mask)
    left, right, top = lines[1], lines[-1], lines[1j]
    return bool(
        mask.mean() > _BACKDROP_AREA
        or np.concatenate(list(lines.values())).mean() > _BACKDROP_EDGE
        or top.mean() > _BACKDROP_TOP
        or left.mean() + right.mean() > _BACKDROP_SIDES
        or min(left.mean(), right.mean()) > _BACKDROP_BAND
    )


def _joined(objects: list[DraggedObject], new: DraggedObject, moves: np.ndarray) -> list[DraggedObject]:
    """`objects` and `new`, which takes in those that it mostly overlaps, or that it touches and moves with."""
    apart = []
    for old in objects:
        ours, theirs = moves[:, new.members[0]], moves[:, old.members[0]]
        alike = np.abs(ours - theirs).max() <= 0.1 * np.abs(ours).max()
        touching = (cv2.dilate(new.mask.view(np.uint8), np.ones((5, 5))).view(bool) & old.mask).any()
        if (alike and touching) or (old.mask & new.mask).sum() > 0.5 * min(old.mask.sum(), new.mask.sum()):
            both = cv2.morphologyEx(np.maximum(old.logits, new.logits), cv2.MORPH_CLOSE, np.ones((5, 5)))
            new = DraggedObject(both, old.members + new.members)
        else:
            new = DraggedObject(np.where(old.mask, -_SURE, new.logits), new.members)
            apart.append(old)
    return [*apart, new]


def _by_depth(objects: list[DraggedObject]) -> list[DraggedObject]:
    """Things stand on the ground, so the one that reaches lowest is nearest. One that lies within another is on it."""

    def nearness(found: DraggedObject) -> tuple[int, int]:
        area = int(found.mask.sum())
        supports = [other for other in objects if (other.mask & found.mask).sum() > area / 2]
        return max((np.flatnonzero(other.mask.any(1))[-1] for other in supports), default=0), -area

    return sorted((found for found in objects if found.mask.any()), key=nearness)
