"""Take the last frame of a clip apart by its motion: a background, and the things that move against it.

Optical flow only proposes. The camera is fitted first, the rest is measured against it, and each guess is checked on
the pixels of all the frames. Arrays lead from the last frame back, as in `alignment`; a "cell" is 4x4 pixels.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch

from cvf.motion.alignment import Affine, Past, fit_affine
from cvf.motion.masks import closed, grown, moved, pieces, region_around, shares, without_holes
from cvf.motion.optical_flow import FLOW_STRIDE
from cvf.motion.outlining import outline
from cvf.motion.warping import chain

_LEAST_POINTS = 12  # with texture, for a motion to be refined or judged on
_BORDER_WEIGHT = 3.0  # of cells near the frame's edge in the camera's fit, since subjects keep to the middle
_FITS, _NEARLY_ALL = 0.5, 0.85  # a miss in pixels, and a share of the points: one shift explains the whole picture
_PARALLAX_CELLS = 6.0  # the background's own motion varies no faster than this
_LEAST_SPEED = 0.45  # pixels a frame against the background. A slower thing can stay part of it
_LEAST_PARTING = 6.0  # pixels, over the whole future: the background can bend that far
_PARTING_SHARE = 0.1  # of a thing's cells must part that far. Optical flow finds less at its rim
_LEAST_CELLS, _MAX_THINGS = 4, 4
_MAX_SHARE = 0.6  # of the frame, for one thing
_COHERENCE = 1.0  # a thing's speed against the background, over the spread of speeds within it
_CLARITY, _CLARITY_IF_FOLLOWED = 0.65, 0.37  # that a thing's outline must have
# Of an outline: if more runs through a body, the thing is only its upper half or an arm. One whose motion is as clear
# as a rigid object's may have more, since nothing marks its edge against background that it has just uncovered.
_MAX_JOINED, _RIGID_CLARITY = (0.22, 0.4), (0.75, 0.9)
_FOLLOWED_SPEED = 1.0  # pixels a frame against the background: a slower thing may be part of a large subject
_NOISE_LEVELS = 1.0  # a mean difference that noise alone leaves
_FLOW_ADVANTAGE = 1.3  # optical flow is free to fit noise, so it must explain a cell this much better than the camera
_BLEED = 3  # cells around a thing or an overlay, into which optical flow carries its motion
# From wholly steady to not at all. On real clips, constant velocity beats the network only under a wobble of 0.2.
_WOBBLE = (0.06, 0.2)  # how far a layer's path strays from a straight one, in frames' worth of its motion
_SLACK = (0.15, 0.4)  # how far its pixels stray from that path, over the root of its speed, which blurs them
_SPEED_FLOOR = 0.1  # pixels a frame, so that a layer at rest can be steady too


class Thing(NamedTuple):
    mask: np.ndarray  # bool (h, w)
    motion: Affine
    speed: float  # against the background, in pixels a frame

    @property
    def core(self) -> np.ndarray:
        """The mask without its rim, which is partly background."""
        return grown(self.mask, -2)


class _Candidate(NamedTuple):
    mask: np.ndarray
    motion: Affine


class Layout(NamedTuple):
    camera: Affine
    things: list[Thing]  # the largest first, and so the furthest
    background: np.ndarray  # bool, by cell: where the motion is the background's own
    travelled: np.ndarray  # (n, h/4, w/4, 2): each cell's offset in each earlier frame
    course: np.ndarray  # (h/4, w/4, 2): the constant velocity that best fits each cell's layer, forward in time
    steadiness: np.ndarray  # (h/4, w/4): from 0 to 1, how exactly the cell kept to `course`


def follow_back(flows: list[np.ndarray]) -> np.ndarray:
    """`travelled`, from the optical flow that leads from each frame to the one before."""
    return chain(torch.from_numpy(np.stack(flows))[None], FLOW_STRIDE)[0].movedim(1, -1).contiguous().numpy()


def still_layout(size: tuple[int, int]) -> Layout:
    """The layout of a single frame of `size`."""
    cells = (size[0] // FLOW_STRIDE, size[1] // FLOW_STRIDE)
    camera, zero = Affine(np.zeros((0, 3, 2)), np.zeros(2), 1.0), np.zeros((*cells, 2), np.float32)
    return Layout(camera, [], np.ones(cells, bool), zero[None][:0], zero, zero[..., 0])


def fit_camera(past: Past, travelled: np.ndarray, visible: np.ndarray) -> Affine:
    """The motion of most of the `visible` pixels, starting from the optical flow `travelled`."""
    cells = travelled.shape[1:3]
    weights = np.full(cells, _BORDER_WEIGHT, np.float32)
    weights[cells[0] // 6 : -cells[0] // 6, cells[1] // 5 : -cells[1] // 5] = 1
    weights = (weights * shares(visible, cells) + 1e-3)[::2, ::2]
    offsets = travelled[:, ::2, ::2].reshape(len(travelled), -1, 2)
    camera, agreement = fit_affine(cell_places(cells)[::2, ::2].reshape(-1, 2), offsets, weights.ravel())

    agreeing = shares(agreement.reshape(weights.shape) >= np.median(agreement) / 2, past.size) > 0.5
    if len(points := past.points(visible & agreeing)) >= _LEAST_POINTS:
        camera = past.refined(camera, points)
    # On a repeating pattern optical flow finds any of many matches, and the smallest is the likeliest.
    if len(points := past.points(visible)) >= _LEAST_POINTS:
        shift = past.searched(camera, points)
        if np.abs(shift.coefficients - camera.coefficients).max() > _FITS:
            shift = past.refined(shift, points, shift_only=True)
            if (past.misses(shift, points) < _FITS).mean() > _NEARLY_ALL:
                return shift
    return camera


def find_layout(past: Past, travelled: np.ndarray, camera: Affine, visible: np.ndarray, reach: float) -> Layout:
    """The layers, for a future of `reach` frames. `visible` is False for the pixels that are fixed to the screen."""
    cells = travelled.shape[1:3]
    centres, hidden = cell_places(cells), shares(visible, cells) < 1
    by_camera, near_hidden = camera.offsets(centres), grown(_ever_hidden(hidden, camera), _BLEED - 1)
    unexplained = past.differences(camera)
    camera_cost, flow_cost = _cost(unexplained, cells), _cost(past.differences(travelled), cells)
    flow_is_wrong = near_hidden | (camera_cost + _NOISE_LEVELS < flow_cost / 2)
    travelled = np.where(flow_is_wrong[..., None], by_camera, travelled)
    on_its_own = ~near_hidden & (camera_cost > _FLOW_ADVANTAGE * flow_cost + _NOISE_LEVELS)

    things = _find_things(past, travelled, by_camera, unexplained, on_its_own, visible, reach)
    background = ~hidden
    for thing in things:
        background &= ~grown(shares(_swept(thing, camera), cells) > 0, _BLEED)

    # What moves on its own and stayed in the background is left to the network, and so are the cells around it.
    straying = cv2.GaussianBlur(grown(background & on_its_own, 1).astype(np.float32), (0, 0), 1.5)
    rest = past.points(shares(background & ~on_its_own & ~near_hidden, past.size) == 1)
    steadiness = _steadiness(past, camera, rest) * (1 - 2 * straying).clip(min=0)
    course = -camera.steady().offsets(centres)[0]
    for thing in things:
        inside = shares(thing.mask, cells) > 0
        steady = _steadiness(past, thing.motion, past.points(thing.core))
        course[inside], steadiness[inside] = -thing.motion.steady().offsets(centres[inside])[0], steady
        travelled[:, inside] += steady * (thing.motion.offsets(centres[inside]) - travelled[:, inside])
    return Layout(camera, things, background, travelled, course, steadiness)


def _find_things(
    past: Past,
    travelled: np.ndarray,
    by_camera: np.ndarray,
    unexplained: np.ndarray,
    on_its_own: np.ndarray,
    visible: np.ndarray,
    reach: float,
) -> list[Thing]:
    """`unexplained` is what the camera's motion leaves of the pixels, and `on_its_own` where the flow leaves less."""
    count, own, least_speed = len(travelled), travelled - by_camera, max(_LEAST_SPEED, _LEAST_PARTING / reach)
    if np.count_nonzero(on_its_own & (_length(own[-1]) > count * least_speed)) < _LEAST_CELLS:
        return []
    parallax = _parallax(own)
    against = (own[-1] - parallax[-1]) / count
    seeds = []
    for seed in pieces(closed(on_its_own & (_length(against) > _LEAST_SPEED), 2), _LEAST_CELLS, _MAX_THINGS):
        velocity = np.median(against[seed], 0)
        speed = float(_length(velocity))
        parts = (_length(against[seed]) > least_speed).mean() > _PARTING_SHARE
        if parts and speed >= _COHERENCE * np.median(_length(against[seed] - velocity)):
            seeds.append((seed, speed))
    if seeds:
        unexplained = np.minimum(unexplained, past.differences(by_camera + parallax))
    things, free = [], visible.copy()
    for seed, speed in seeds:
        # What the camera follows is a whole subject. Anything else may be a limb, and cutting it out would tear it off.
        on_screen, behind = (np.median(_length(each[-1, seed])) for each in (travelled, by_camera))
        is_followed = speed > _FOLLOWED_SPEED and on_screen < behind
        if found := _outlined(past, seed, travelled, unexplained, is_followed):
            thing = Thing(found.mask & free, found.motion, speed)
            if len(points := past.points(thing.core)) >= _LEAST_POINTS and thing.mask.mean() <= _MAX_SHARE:
                things.append(thing._replace(motion=_plainest(past, thing.motion, points)))
                free &= ~thing.mask
    return things


def _outlined(
    past: Past, seed: np.ndarray, travelled: np.ndarray, unexplained: np.ndarray, is_followed: bool
) -> _Candidate | None:
    """The thing that the cells `seed` lie on, if the pixels bear it out."""
    centres, rough = cell_places(seed.shape)[seed], shares(without_holes(seed), past.size) > 0.5
    if len(points := past.points(rough & (unexplained[0] > 2 * _NOISE_LEVELS))) < _LEAST_POINTS:
        return None
    motion = past.refined(fit_affine(centres, travelled[:, seed], np.ones(len(centres)))[0], points)
    region, mask = region_around(rough, 6 * FLOW_STRIDE), np.zeros(past.size, bool)
    as_thing, as_background = past.differences(motion, region), unexplained[:, *region]
    found = outline(past.last[region], past.slope[region], rough[region], as_thing, as_background)
    mask[region], clarity = found.mask, found.clarity()
    if clarity < (_CLARITY_IF_FOLLOWED if is_followed else _CLARITY):
        return None
    is_apart = is_followed or found.joined(past.last[region]) <= np.interp(clarity, _RIGID_CLARITY, _MAX_JOINED)
    return _Candidate(mask, motion) if is_apart else None


def _plainest(past: Past, motion: Affine, points: np.ndarray) -> Affine:
    """`motion` refined, as a plain shift unless the pixels clearly ask for more."""
    shift, affine = past.refined(motion, points, shift_only=True), past.refined(motion, points)
    shift_miss, affine_miss = (np.median(past.misses(each, points)) for each in (shift, affine))
    return affine if affine_miss < 0.8 * shift_miss - 0.01 else shift


def _steadiness(past: Past, motion: Affine, points: np.ndarray) -> float:
    """1 for a layer that kept its velocity and its shape through the clip, and 0 for one that did not."""
    if len(past.earlier) < 2 or len(points) < _LEAST_POINTS:
        return 0.0
    offsets, steady = motion.offsets(points), motion.steady().offsets(points)
    speed = np.sqrt(np.square(steady[0]).sum(1).mean())
    wobble = np.sqrt(np.square(offsets - steady).sum(2).mean()) / (speed + _SPEED_FLOOR)
    slack = np.quantile(past.misses(motion, points), 0.7) / (speed + _SPEED_FLOOR) ** 0.5
    return float(np.interp(wobble, _WOBBLE, (1, 0)) * np.interp(slack, _SLACK, (1, 0)))


def _parallax(own: np.ndarray) -> np.ndarray:
    """The smooth part of the motion `own` that the camera leaves. Cells that stand out from it have no say in it."""
    count, smooth = len(own), np.zeros_like(own[-1])

    def blurred(field: np.ndarray, weight: np.ndarray) -> np.ndarray:
        total = cv2.GaussianBlur(cv2.merge([field * weight[..., None], weight]), (25, 25), _PARALLAX_CELLS)
        return total[..., :2] / (total[..., 2:] + 0.02)

    for _ in range(3):
        weight = np.exp(-np.square(_length(own[-1] - smooth) / (count * _LEAST_SPEED)))
        smooth = blurred(own[-1], weight)
    return np.stack([*(blurred(field, weight) for field in own[:-1]), smooth])


def _ever_hidden(hidden: np.ndarray, camera: Affine) -> np.ndarray:
    """The cells that are `hidden` by something fixed to the screen, or were in an earlier frame."""
    before = (moved(hidden, cv2.invertAffineTransform(matrix)) for matrix in camera.matrices(1 / FLOW_STRIDE))
    return np.any([hidden, *before], 0)


def _swept(thing: Thing, camera: Affine) -> np.ndarray:
    """The background that `thing` hides now or hid in an earlier frame."""
    swept = thing.mask.copy()
    for own, cameras in zip(thing.motion.matrices(), camera.matrices()):
        swept |= moved(thing.mask, cv2.invertAffineTransform(cameras) @ np.vstack([own, [0, 0, 1]]))
    return swept


def _cost(differences: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(differences.mean(0), cells[::-1], interpolation=cv2.INTER_AREA), (3, 3), 0)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


@lru_cache(8)
def cell_places(cells: tuple[int, ...]) -> np.ndarray:
    """`(h, w, 2)`: the centre of each cell, in pixels. Callers share it, and must not change it."""
    rows, columns = (np.arange(count, dtype=np.float32) * FLOW_STRIDE + (FLOW_STRIDE - 1) / 2 for count in cells)
    return np.stack(np.meshgrid(columns, rows), 2)
