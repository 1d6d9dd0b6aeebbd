"""Handles that nobody drew, which keep a layer joined to the frame's edge and a pinned body in its place.

Masks here are bool arrays at the sketch's size, and positions are complex numbers in the photo's pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cvf.scene.posing import Pose, far_apart

_LEAST_CUT = 0.25  # of the root of an object's area: a shorter cut is a toe or a tip, which may leave the edge
_ANCHORS_A_SIDE = 7
_NARROW_CUT = 0.6  # in the same measure
_NEAR_EDGE = 0.03  # of the short side: beside a cut, what ends this near the edge is cut too, as by a table's rim
_STRETCHED = 1.5  # times how far an object leaves the edge: the depth of the strip that stretches. The rest stays rigid
_EDGE_GIVE = 0.6  # 0 would squash a face into a caricature, and 1 would look like a pan
_NECK = 0.5  # of the body's thickness at the pin: a part that is joined by less than this is a limb
_BODY_ANCHORS = 12


class Cut(NamedTuple):
    """Where the frame cuts an object off."""

    inward: complex  # the direction from that side into the picture
    points: np.ndarray
    is_narrow: bool  # a leg, a trunk or a neck, which can be drawn longer and so need not be held


def edge_lines(mask: np.ndarray, depth: int = 2) -> dict[complex, np.ndarray]:
    """The mask within `depth` pixels of each side of the picture, by the direction that leads inward."""
    strips = {1: mask[:, :depth].T, -1: mask[:, -depth:].T, 1j: mask[:depth], -1j: mask[-depth:]}
    return {inward: strip.max(0) for inward, strip in strips.items()}


def find_cuts(mask: np.ndarray, size: tuple[int, int]) -> list[Cut]:
    """The sides of a photo of `size` past which the object in `mask` goes on."""
    height, width = size
    ends = {1: (0, height * 1j), -1: (width, height * 1j), 1j: (0, width), -1j: (height * 1j, width)}
    cuts, touching, extent = [], edge_lines(mask), np.sqrt(mask.sum())
    for inward, line in edge_lines(mask, max(2, round(_NEAR_EDGE * min(mask.shape)))).items():
        if touching[inward].sum() > _LEAST_CUT * extent:
            along = np.quantile(np.flatnonzero(line) + 0.5, np.linspace(0, 1, _ANCHORS_A_SIDE), method="nearest")
            corner, side = ends[inward]
            cuts.append(Cut(inward, corner + side * along / len(line), bool(line.sum() < _NARROW_CUT * extent)))
    return cuts


def border(size: tuple[int, int]) -> np.ndarray:
    """Points all round the edge of a photo of `size`."""
    return np.concatenate([cut.points for cut in _all_sides(size)])


def with_still(handles: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """`handles` `(T + 1, N)` and `anchors` that stay where they are."""
    return np.hstack([handles, np.broadcast_to(anchors, (len(handles), len(anchors)))])


def pose_object(handles: np.ndarray, mask: np.ndarray, size: tuple[int, int]) -> Pose:
    """The pose of the object in `mask`."""
    handles = with_still(handles, _pinned_body(handles, mask, size[1] / mask.shape[1]))
    cuts, free = [cut for cut in find_cuts(mask, size) if not cut.is_narrow], Pose(handles)
    if not cuts or free.bends:
        return _held_by(cuts, handles, give=1.0)
    rigid = _spread_over(mask, size[1] / mask.shape[1])
    for cut in cuts:
        leaving = ((free.paths(cut.points) - cut.points) / cut.inward).real.max()
        rigid = rigid[((rigid - cut.points[0]) / cut.inward).real > _STRETCHED * leaving]
    return _held_by(cuts, np.hstack([handles, free.paths(rigid)]), give=1.0)


def pose_background(handles: np.ndarray, size: tuple[int, int]) -> Pose:
    """The pose of a whole picture. Its edge gives way in part, which spreads the bend over all of it."""
    return _held_by(_all_sides(size), handles, give=_EDGE_GIVE)


def _held_by(cuts: list[Cut], handles: np.ndarray, give: float) -> Pose:
    """At `cuts`, a layer makes the share `give` of its move along the edge or out. It never comes in."""
    free, held = Pose(handles), [handles]
    for cut in cuts:
        moves = give * (free.paths(cut.points) - cut.points)
        held.append(cut.points + moves - (moves / cut.inward).real.clip(min=0) * cut.inward)
    return Pose(np.hstack(held)) if cuts else free


def _all_sides(size: tuple[int, int]) -> list[Cut]:
    return find_cuts(np.ones((256, 256), bool), size)


def _pinned_body(handles: np.ndarray, mask: np.ndarray, scale: float) -> np.ndarray:
    """Points of the thick parts that hold a pin and no drag, so that a dragged head bends its neck."""
    pinned = (handles == handles[0]).all(0)
    if not pinned.any():
        return np.zeros(0, complex)
    rows = (handles[0].imag / scale).astype(int).clip(0, mask.shape[0] - 1)
    columns = (handles[0].real / scale).astype(int).clip(0, mask.shape[1] - 1)
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3).clip(max=max(mask.shape))
    anchors = [np.zeros(0, complex)]
    for row, column in list(zip(rows[pinned], columns[pinned]))[:_BODY_ANCHORS]:
        if not (neck := _NECK * depth[row, column]):
            continue
        labels = cv2.connectedComponents((depth > neck).astype(np.uint8))[1]
        core = labels == labels[row, column]
        from_core = cv2.distanceTransform((~core).astype(np.uint8), cv2.DIST_L2, 3)
        if (from_core[rows[~pinned], columns[~pinned]] > 2 * neck).all():
            anchors.append(_spread_over(core & (depth > depth[row, column] * (1 + _NECK) / 2), scale))
    return np.concatenate(anchors)


def _spread_over(mask: np.ndarray, scale: float) -> np.ndarray:
    y, x = np.nonzero(mask)
    points = (x + 0.5 + 1j * (y + 0.5)) * scale
    return points[far_apart(points, _BODY_ANCHORS)]
