"""Fill a gap with texture from around it.

The gap is covered with overlapping patches. Each is matched to a patch outside, and the matches vote on the gap's
pixels, in turns and from coarse to fine (Wexler, Shechtman and Irani, 2007). Local contrast is matched as well as
colour, or smooth patches would always win (Newson et al., 2017). The search runs on a small copy and yields offsets,
so the pixels are copied at the photo's own size and are as sharp as it is.
"""

import math

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from cvf.media.framing import resize, shrink_quickly
from cvf.motion import fill
from cvf.render import Box

_PATCH, _RADIUS = 7, 3
_SPACING = 3  # between the patches that cover the gap
_FINEST_PIXELS, _FINEST_GAP = 60_000, 9_000  # limits on the search's largest copy, and on the gap in it
_COARSEST_DEPTH = 12  # pixels from the gap's edge to its middle, which a few patches must be able to span
_MAX_SOURCES = 2500  # patches that the coarsest level compares each of its own with
_CONTRAST_WEIGHT = 2.0
_GUESS_WEIGHT = 0.3  # of a filled pixel in a comparison, where a real one has 1
_DISTANCE_COST = 30.0  # squared grey levels, for a source that is one gap's depth away. Things nearby are likelier
_VERTICAL_COST = 3.0  # times that, since scenes change more with height than across
_STRANGER_COST = 0.3  # on a source's distance from the colours around the gap, which keeps other objects out of it
_GUIDE_COST = 1.0  # in its place, where there is a guess to follow
_COHERENCE = 0.8  # a neighbour's offset wins unless another is this much better, which copies large pieces whole
_TURNS = 3
_NEIGHBOURS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


def inpaint(
    photo: np.ndarray, gap: np.ndarray, avoid: np.ndarray | None = None, guided: bool = False, coarseness: float = 1.0
) -> None:
    """Fill the uint8 `photo` in place, where the uint8 `gap` is not 0.

    Args:
        avoid: Nothing is copied from where this is not 0.
        guided: The gap holds a rough guess already, whose colours the fill should follow.
        coarseness: Search on a copy that is this many times smaller, which is faster.
    """
    left, top, width, height = cv2.boundingRect(gap)
    if not width:
        return
    context = max(width, height) * 2 // 3 + 4 * _PATCH
    region = Box(left, top, left + width, top + height).grown(context).inside(Box.whole(gap.shape))
    photo, gap = photo[region.slices], (gap[region.slices] > 0) * np.uint8(255)
    shrink = coarseness * max(1.0, math.sqrt(gap.size / _FINEST_PIXELS), math.sqrt(cv2.countNonZero(gap) / _FINEST_GAP))
    size = (max(1, round(gap.shape[0] / shrink)), max(1, round(gap.shape[1] / shrink)))

    avoided = np.zeros(size, bool) if avoid is None else _any_within(avoid[region.slices], size)
    levels = [_Level(_features(photo, gap, size), _any_within(gap, size), avoided)]
    while levels[-1].depth > _COARSEST_DEPTH and (coarser := levels[-1].halved()).sources.sum() > 4 * _PATCH**2:
        levels.append(coarser)
    finest = levels[0]
    if not finest.sources.any():  # not one whole patch is left
        smooth = _spread(finest.features[..., :3], ~finest.gap)
        cv2.copyTo(cv2.convertScaleAbs(resize(smooth, gap.shape)), gap, photo)
        return

    levels[-1].peel(guided)
    for coarse, fine in zip(levels[:0:-1], levels[-2::-1]):
        fine.inherit(coarse)
        for _ in range(_TURNS):
            fine.improve()
    _copy(photo, gap, finest)


class _Level:
    """The search at one size. Positions are `(row, column)` of a patch's centre."""

    def __init__(self, features: np.ndarray, gap: np.ndarray, avoided: np.ndarray) -> None:
        self.features, self.gap, self.avoided = features, gap, avoided
        self.depth = min(float(cv2.distanceTransform(gap.view(np.uint8), cv2.DIST_L2, 3).max()), max(gap.shape))
        window = np.ones((_PATCH, _PATCH), np.uint8)
        self.sources = cv2.erode((~gap & ~avoided).view(np.uint8), window, borderValue=0).view(bool)
        self.lattice = cv2.dilate(gap.view(np.uint8), window)[::_SPACING, ::_SPACING].view(bool)
        self.targets = np.argwhere(self.lattice) * _SPACING
        self.matches = self.targets.copy()

        # With a margin, so that a patch's centre is also the index of its window. Pixels there have no weight.
        margin = ((_RADIUS, _RADIUS), (_RADIUS, _RADIUS), (0, 0))
        self.padded = np.pad(features * ~gap[..., None], margin)
        self.weights = np.pad((~gap[..., None]).astype(np.float32), margin)
        self.unknown = np.pad(gap, _RADIUS)

    def halved(self) -> "_Level":
        size = (-(-self.gap.shape[0] // 2), -(-self.gap.shape[1] // 2))
        features = np.dstack([resize(part, size) for part in np.dsplit(self.features, [3])])
        return _Level(features, *(_any_within(mask * np.uint8(255), size) for mask in (self.gap, self.avoided)))

    def peel(self, guided: bool) -> None:
        """Fill the gap ring by ring from its edge, and then go over it again, searching all sources."""
        sources = np.argwhere(self.sources)
        sources = sources[np.linspace(0, len(sources) - 1, min(len(sources), _MAX_SOURCES)).astype(int)]
        patches = _patches(self.padded, sources)
        # |t - s|^2 under weights w is w.s^2 - 2 (w t).s, but for a term that is the same for all sources.
        table = np.hstack([np.square(patches).sum(1), -2 * patches.reshape(len(sources), -1)]).T

        rows, columns = self.targets.T
        picture, colours = self.features[..., :3], patches[:, :3].mean(2)
        expected = (cv2.blur(picture, (_PATCH, _PATCH)) if guided else _spread(picture, ~self.gap))[rows, columns]
        strangeness = np.square(colours).sum(1) - 2 * _product(expected, colours.T)
        prior = (_GUIDE_COST if guided else _STRANGER_COST) * strangeness
        prior += self._distance_cost(sources, self.targets[:, None])

        def search(chosen: np.ndarray) -> None:
            weights, own = _patches(self.weights, self.targets[chosen]), _patches(self.padded, self.targets[chosen])
            weights /= weights.sum(2, keepdims=True) + 1e-6
            costs = _product(np.hstack([weights[:, 0], (weights * own).reshape(len(own), -1)]), table)
            self.matches[chosen] = sources[(costs + prior[chosen]).argmin(1)]

        done = np.zeros(len(self.targets), bool)
        while not done.all():
            known = (_patches(self.weights, self.targets) > 0).mean((1, 2)) * ~done
            ring = ~done & (known >= 0.6 * known.max())
            search(ring)
            done |= ring
            self._vote(done)
        for _ in range(_TURNS):
            search(done)
            self._vote(done)
        self.improve()

    def inherit(self, coarse: "_Level") -> None:
        """Start from the offsets of the level below."""
        nodes = np.minimum((self.targets / (2 * _SPACING)).round().astype(int), np.array(coarse.lattice.shape) - 1)
        self.matches = _nearest(self.sources, self.targets + 2 * coarse.offsets()[nodes[:, 0], nodes[:, 1]])
        self._vote(slice(None))

    def improve(self) -> None:
        """Each patch tries its neighbours' offsets and small changes of its own, as in PatchMatch."""
        offsets, last = self.offsets(), np.array(self.lattice.shape) - 1
        beside = (self.targets // _SPACING + _NEIGHBOURS[:, None]).clip(0, last)
        borrowed = self.targets + offsets[beside[..., 0], beside[..., 1]]
        trials = np.concatenate([borrowed, self.matches[None], self.matches + _NEIGHBOURS[:, None]])
        trials = trials.clip(0, np.array(self.gap.shape) - 1)

        weights, own = _patches(self.weights, self.targets)[:, 0], _patches(self.padded, self.targets)
        weights /= weights.sum(1, keepdims=True) + 1e-6
        costs = self._distance_cost(trials, self.targets)
        for cost, trial in zip(costs, trials):
            difference = _patches(self.padded, trial) - own
            cost += np.einsum("ncp,ncp,np->n", difference, difference, weights)
        costs *= _COHERENCE ** (trials[:, None] == borrowed).all(3).sum(1)
        costs[~self.sources[trials[..., 0], trials[..., 1]]] = np.inf
        self.matches = trials[costs.argmin(0), np.arange(len(self.targets))]
        self._vote(slice(None))

    def offsets(self) -> np.ndarray:
        """For each node of the lattice, the way to its source. Nodes away from the gap take the nearest one's."""
        offsets = np.zeros((*self.lattice.shape, 2), int)
        offsets[self.lattice] = self.matches - self.targets
        nodes = _nearest(self.lattice, np.indices(self.lattice.shape).reshape(2, -1).T)
        return offsets[nodes[:, 0], nodes[:, 1]].reshape(offsets.shape)

    def _distance_cost(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        down, across = (np.square(sources[..., axis] - targets[..., axis], dtype=np.float32) for axis in (0, 1))
        return _DISTANCE_COST / (self.depth + _PATCH) * np.sqrt(_VERTICAL_COST**2 * down + across)

    def _vote(self, voters: np.ndarray | slice) -> None:
        """Set each pixel of the gap to the mean of the matched patches that cover it."""
        height, width = self.unknown.shape
        within = np.arange(_PATCH)[:, None] * width + np.arange(_PATCH)
        pixels = ((self.targets[voters] @ [width, 1])[:, None] + within.ravel()).ravel()
        votes = np.bincount(pixels, minlength=height * width).reshape(height, width)
        reached = self.unknown & (votes > 0)
        for channel, values in enumerate(_patches(self.padded, self.matches[voters]).swapaxes(0, 1)):
            total = np.bincount(pixels, values.ravel(), height * width).reshape(height, width)
            self.padded[reached, channel] = total[reached] / votes[reached]
        self.weights[reached] = _GUESS_WEIGHT


def _features(photo: np.ndarray, gap: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Colour, and the contrast across and down that shrinking would average away: `(h, w, 5)`."""
    detailed = (min(2 * size[0], gap.shape[0]), min(2 * size[1], gap.shape[1]))
    picture = shrink_quickly(photo, detailed)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    clear = cv2.erode((~_any_within(gap, detailed)).astype(np.float32), np.ones((3, 3)))  # of the gap's own edge
    share = cv2.blur(clear, (5, 5)) + 1e-3
    slopes = (np.abs(cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1)) for dx in (1, 0))
    contrasts = [_CONTRAST_WEIGHT * resize(cv2.blur(slope * clear, (5, 5)) / share, size) for slope in slopes]
    return np.dstack([resize(picture, size).astype(np.float32), *contrasts])


def _copy(photo: np.ndarray, gap: np.ndarray, level: _Level) -> None:
    """Copy the matched patches at full size, with narrow seams."""
    scale = np.divide(gap.shape, level.gap.shape)
    left, top, width, height = cv2.boundingRect(gap)
    box = Box(left, top, left + width, top + height).grown(math.ceil(2 * scale.max())).inside(Box.whole(gap.shape))
    # As (x, y), from each pixel of the box to its source in the photo.
    offsets = ((level.offsets() * scale).round()[..., ::-1] + box.origin).astype(np.float32)

    nodes, fades = [], []
    for axis, side in enumerate(box.slices):
        place = (((np.arange(side.start, side.stop) + 0.5) / scale[axis] - 0.5) / _SPACING).clip(min=0)
        before = place.astype(int)
        nodes.append(np.minimum([before, before + 1], offsets.shape[axis] - 1))
        fades.append((2.5 * (place - before - 0.5) + 0.5).clip(0, 1).astype(np.float32))

    def copied(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        field, flags = offsets.take(columns, 1).take(rows, 0), cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP
        return cv2.remap(photo, field, None, flags, borderMode=cv2.BORDER_REFLECT)

    down, across = (np.ascontiguousarray(fade) for fade in np.broadcast_arrays(fades[0][:, None], fades[1]))
    strips = [
        cv2.blendLinear(*(copied(rows, columns) for columns in nodes[1]), 1 - across, across) for rows in nodes[0]
    ]
    patched = cv2.blendLinear(*strips, 1 - down, down)

    shading = cv2.resize(_shading(photo, gap, patched, box, level), box.size[::-1])
    cv2.copyTo(cv2.add(patched, shading, dtype=cv2.CV_8U), gap[box.slices], photo[box.slices])


def _shading(photo: np.ndarray, gap: np.ndarray, patched: np.ndarray, box: Box, level: _Level) -> np.ndarray:
    """A smooth correction to the `patched` `box`, which hides the steps between patches and at the gap's edge."""
    scale = np.divide(gap.shape, level.gap.shape)[::-1]
    cells = Box.around((box.corners / scale).round()).inside(Box.whole(level.gap.shape))
    inside, copy = _any_within(gap[box.slices], cells.size), resize(patched, cells.size).astype(np.float32)
    # Where overlapping patches disagree, their mean has no step.
    voted = level.padded[_RADIUS:, _RADIUS:, :3][cells.slices]
    between_patches = cv2.GaussianBlur((voted - copy) * inside[..., None], (0, 0), 1.5)

    edge = cv2.dilate(inside.view(np.uint8), np.ones((3, 3))).view(bool) & ~inside
    mismatch = resize(photo[box.slices], cells.size) - copy - between_patches
    # A large mismatch is another object that touches the gap, and its colour should not bleed in.
    return between_patches + _spread(mismatch * np.exp(-np.square(mismatch / 30).mean(2, keepdims=True)), edge)


def _spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`values` `(h, w, 3)`, continued smoothly from where they are `known`."""
    coverage = torch.from_numpy(known).float()[None, None]
    spread = fill(torch.from_numpy(values).movedim(2, 0)[None], coverage, coverage)
    return spread[0].movedim(0, 2).contiguous().numpy()


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` in float32. NumPy's own threads would go on spinning after it, and take a core from all that follows."""
    return torch.mm(torch.from_numpy(a), torch.from_numpy(b), out=torch.empty(0, dtype=torch.float32)).numpy()


def _patches(padded: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """`(N, C, patch pixels)`."""
    windows = sliding_window_view(padded, (_PATCH, _PATCH), (0, 1))[centres[:, 0], centres[:, 1]]
    return windows.reshape(len(centres), padded.shape[2], _PATCH**2)


def _any_within(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return resize(mask, size) > 0


def _nearest(allowed: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each of `positions` `(N, 2)`, the nearest one where `allowed` holds."""
    forbidden = (~allowed).view(np.uint8)
    labels = cv2.distanceTransformWithLabels(forbidden, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    rows, columns = positions.clip(0, np.array(allowed.shape) - 1).T
    return np.argwhere(allowed)[labels[rows, columns] - 1]
