"""Draw a frame between two real ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch

from cvf.between.picture import Picture, find_picture
from cvf.between.steps import FramePair, View, disagreement, sampled, zoom
from cvf.render import Layer, as_pixels, keeping_detail, render

_SURROUNDINGS = 10  # working pixels: the surroundings' motion is the median over 5 by 5 cells of this size

# A hypothesis has the weight (disagreement + _NOISE) ** -_SELECTIVITY, with the disagreement in grey levels.
_NOISE, _SELECTIVITY = 0.5, 2.2
_STILLNESS = 2  # times that for no motion, which stands alone against three that mostly agree
_NEIGHBOURHOOD = 6  # the sigma, in working pixels, over which disagreement is averaged
_UNCHECKED = 8  # the disagreement that is assumed where only one of the frames shows a place
_TINY = 1e-3  # keeps a place that neither frame shows from having no weight at all

_ACCELERATION_BLUR = 4  # sigma, in working pixels
_HALF_TRUSTED = 8  # grey levels, by which a flow misses
_DOUBT = 0.1  # the trust that "no acceleration" always has
_JOLT = 48  # working pixels for a step squared. A large acceleration is seldom steady, and one of this size is halved


class _Motion(NamedTuple):
    """How to draw a new frame, as maps at the working size."""

    to_first: np.ndarray  # (h, w, 2): from each new pixel to its place in the first frame
    to_second: np.ndarray
    share_of_second: np.ndarray

    def warp(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _warped(first, self.to_first), _warped(second, self.to_second)

    def sketch(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A quicker and softer `warp` at the working size, for drawings that are only compared."""
        return sampled(first, self.to_first), sampled(second, self.to_second)

    def mixed(self, from_first: np.ndarray, from_second: np.ndarray) -> np.ndarray:
        """As floats, which spares a rounding."""
        return _mix(from_first.astype(np.float32), from_second.astype(np.float32), self.share_of_second)


class _Hypothesis(NamedTuple):
    motion: _Motion
    drawing: np.ndarray  # float32 (h, w, 3), in levels
    weight: np.ndarray


@dataclass
class Between:
    """A step with those around it."""

    earlier: FramePair | None
    step: FramePair
    later: FramePair | None

    def draw(self, fraction: float) -> np.ndarray:
        """The frame at `fraction` of the step, of the real ones' type. Before a cut, the first is held."""
        real = self.step.first.pixels
        if not self.step.moves:
            return real
        picture = self.picture
        first, second = picture.first, picture.second
        hypotheses = list(self._hypotheses(fraction))
        total = reduce(np.add, (hypothesis.weight for hypothesis in hypotheses))
        parts = [hypothesis.weight / total for hypothesis in hypotheses]
        moved = _mean([hypothesis.drawing for hypothesis in hypotheses], parts)
        moving = total / (total + _STILLNESS * _weight(disagreement(first.small, second.small)))

        if first.is_small:
            frame = cv2.convertScaleAbs(
                _mix(_crossfade(first.small, second.small, fraction, cv2.CV_32F), moved, moving)
            )
        else:
            # The full size is drawn only once, along the mean motion, and takes on what the mixture differs from that.
            motion = _Motion(*(_mean(maps, parts) for maps in zip(*(each.motion for each in hypotheses))))
            difference = moved - motion.mixed(*motion.sketch(first.small, second.small))
            ends = [_drawable(view.pixels) for view in (first, second)]
            frame = _mix(
                _crossfade(ends[0], ends[1], fraction), _mix(*motion.warp(*ends), motion.share_of_second), moving
            )
            frame = _corrected(frame, _scaled(difference, moving))
        if picture.fixed is not None:
            cv2.copyTo(_crossfade(real, self.step.second.pixels, fraction), picture.fixed.view(np.uint8), frame)
        return frame

    @cached_property
    def picture(self) -> Picture:
        return find_picture(self.earlier, self.step, self.later)

    def _hypotheses(self, fraction: float) -> Iterator[_Hypothesis]:
        step, picture = self.step, self.picture
        forward, backward = _carried(step.forward, fraction), -_carried(step.backward, 1 - fraction)
        # With the acceleration a, a point lags behind the straight line by a t (1 - t) / 2.
        lag = self._acceleration(forward, backward, fraction) * (fraction * (1 - fraction) / 2)
        for flow in (forward, backward, _surroundings((forward + backward) / 2)):
            to_first, to_second = lag - fraction * flow, lag + (1 - fraction) * flow
            in_first = sampled(picture.shown, to_first, cv2.BORDER_CONSTANT) + _TINY
            in_second = sampled(picture.shown, to_second, cv2.BORDER_CONSTANT) + _TINY
            share = fraction * in_second / (fraction * in_second + (1 - fraction) * in_first)
            motion, in_both = _Motion(to_first, to_second, share), np.minimum(in_first, in_second)
            draw = motion.warp if step.first.is_small else motion.sketch
            from_first, from_second = draw(picture.first.small, picture.second.small)
            weight = _weight(in_both * disagreement(from_first, from_second) + (1 - in_both) * _UNCHECKED)
            yield _Hypothesis(motion, motion.mixed(from_first, from_second), weight)

    def _acceleration(self, forward: np.ndarray, backward: np.ndarray, fraction: float) -> np.ndarray:
        """Of each new pixel, in pixels for a step squared: the mean of what is seen at the step's two ends.

        Each end counts for as much as its outer flow can be trusted. One without a step beyond speaks for none.
        """
        step, earlier, later = self.step, self.earlier, self.later
        seen, trusts = [np.zeros_like(forward)] * 2, [np.ones(forward.shape[:2], np.float32)] * 2
        if earlier and earlier.moves:
            at_first = _second_difference(step.forward, earlier.backward, earlier.span / step.span)
            trust = _trust(earlier.second, earlier.first, earlier.backward)
            seen[0], trusts[0] = (sampled(values, -fraction * forward) for values in (at_first, trust))
        if later and later.moves:
            at_second = _second_difference(step.backward, later.forward, later.span / step.span)
            trust = _trust(later.first, later.second, later.forward)
            seen[1], trusts[1] = (sampled(values, (1 - fraction) * backward) for values in (at_second, trust))
        total = trusts[0] + trusts[1] + _DOUBT
        mean = cv2.GaussianBlur(_mean(seen, [trust / total for trust in trusts]), (0, 0), _ACCELERATION_BLUR)
        return _scaled(mean, _JOLT / (_JOLT + cv2.magnitude(*cv2.split(mean))))


def betweens(views: Iterable[View]) -> Iterator[Between]:
    """One for each pair of neighbours. Only four frames are held at a time."""
    steps = (FramePair(first, second) for first, second in pairwise(views))
    earlier = None
    for step, later in pairwise(chain(steps, [None])):
        assert step
        yield Between(earlier, step, later)
        earlier = step


def _surroundings(flow: np.ndarray) -> np.ndarray:
    """`flow` without its small things. It is the background's beside them, where they drag the measured flow along."""
    cells = cv2.resize(flow, None, fx=1 / _SURROUNDINGS, fy=1 / _SURROUNDINGS, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.medianBlur(cells, 5), (flow.shape[1], flow.shape[0]))


def _carried(flow: np.ndarray, fraction: float) -> np.ndarray:
    """`flow` at the places where its pixels are after `fraction` of it: the fixed point of `v = flow(p - t v)`."""
    return sampled(flow, -fraction * sampled(flow, -fraction * flow))


def _trust(view: View, other: View, flow: np.ndarray) -> np.ndarray:
    """From 0 to 1: how well `flow` leads from each pixel of `view` to its like in `other`."""
    misses = cv2.GaussianBlur(disagreement(view.small, sampled(other.small, flow)), (0, 0), _ACCELERATION_BLUR)
    return 1 / (1 + np.square(misses / _HALF_TRUSTED))


def _second_difference(inward: np.ndarray, outward: np.ndarray, outward_span: float) -> np.ndarray:
    """The acceleration at a frame, from its flows across a step of length 1 and the other way across `outward_span`."""
    return (inward + outward / outward_span) * (2 / (1 + outward_span))


def _weight(disagreement: np.ndarray) -> np.ndarray:
    return cv2.pow(cv2.GaussianBlur(disagreement, (0, 0), _NEIGHBOURHOOD) + _NOISE, -_SELECTIVITY)


def _drawable(pixels: np.ndarray) -> np.ndarray:
    """The renderer takes bytes, or floats in [0, 1]."""
    return pixels if pixels.dtype == np.uint8 else pixels * np.float32(1 / 65535)


def _corrected(frame: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A drawn `frame` plus small 8-bit `levels`, as uint8, or if it is of floats as uint16."""
    size = (frame.shape[1], frame.shape[0])
    if frame.dtype == np.uint8:
        return cv2.add(frame, cv2.resize(levels, size), dtype=cv2.CV_8U)
    return cv2.addWeighted(frame, 65535, cv2.resize(levels, size), 257, 0, dtype=cv2.CV_16U)


def _warped(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    in_pixels = torch.from_numpy(cv2.transform(flow, np.diag(zoom(flow, picture)))).movedim(-1, 0)
    layer = Layer(as_pixels(picture[None], torch.device("cpu")), flow=in_pixels[None])
    with keeping_detail():
        return render([layer], (picture.shape[0], picture.shape[1]))[0].movedim(0, -1).contiguous().numpy()


def _crossfade(first: np.ndarray, second: np.ndarray, fraction: float, depth: int = -1) -> np.ndarray:
    return cv2.addWeighted(first, 1 - fraction, second, fraction, 0, dtype=depth)


def _mix(frame: np.ndarray, other: np.ndarray, share_of_other: np.ndarray) -> np.ndarray:
    share = cv2.resize(share_of_other, (frame.shape[1], frame.shape[0]))
    return cv2.blendLinear(frame, other, 1 - share, share)


def _scaled(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`(h, w, C)` or `(h, w)` times `(h, w)`. NumPy is slow to broadcast along so short an axis."""
    return values * (cv2.merge([factors] * values.shape[2]) if values.ndim == 3 else factors)


def _mean(maps: Sequence[np.ndarray], parts: Sequence[np.ndarray]) -> np.ndarray:
    return reduce(np.add, map(_scaled, maps, parts))
