"""Motion from both sides: the frames between two real ones.

```text
x ------- x ---o--- x ------- x
 earlier    step       later
```

Three hypotheses say how the picture crosses a step: the forward flow, the backward flow, and none. Under each, both
frames are drawn at the moment `o`, and each hypothesis counts for as much as its two drawings agree. The steps before
and after tell how the motion speeds up or turns.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch

from cvf.media import Size, resize
from cvf.motion import is_cut, working_size
from cvf.render import Layer, as_pixels, keeping_detail, render

# Motion is measured on frames of a size between these.
_LEAST_PIXELS, _MOST_PIXELS, _LEAST_SIDE = 192 * 144, 512 * 288, 64

# A hypothesis has the weight (disagreement + _NOISE) ** -_SELECTIVITY, with the disagreement in grey levels.
_NOISE, _SELECTIVITY = 0.5, 2.5
_NEIGHBOURHOOD = 5  # the sigma, in working pixels, over which disagreement is averaged
_UNCHECKED = 5  # the disagreement that is assumed where only one of the frames shows a place
_ACCELERATION_TRUST = 0.75  # a difference of two flows is noisy, so it is shrunk
_ACCELERATION_BLUR = 4  # sigma, in working pixels
_TINY = 1e-3  # keeps a place that neither frame shows from having no weight at all


class View:
    """A real frame `(H, W, 3)`, uint8 or with more bits uint16, and when it was taken."""

    def __init__(self, pixels: np.ndarray, time: float) -> None:
        self.pixels, self.time = pixels, time

    @cached_property
    def small(self) -> np.ndarray:
        """uint8, at the size at which motion is measured."""
        small = resize(self.pixels, _measuring_size(*self.pixels.shape[:2]))
        return small if small.dtype == np.uint8 else cv2.convertScaleAbs(small, alpha=1 / 257)


class Step:
    """Two neighbouring frames. Nothing is measured until it is asked for, and nothing twice."""

    def __init__(self, first: View, second: View) -> None:
        self.first, self.second, self.span = first, second, second.time - first.time

    @cached_property
    def moves(self) -> bool:
        """Whether motion leads from one frame to the other: not across a cut, and not to the same picture."""
        return not (
            is_cut(self.first.small, self.second.small) or np.array_equal(self.first.pixels, self.second.pixels)
        )

    @cached_property
    def forward(self) -> np.ndarray:
        return _flow(self.first.small, self.second.small)

    @cached_property
    def backward(self) -> np.ndarray:
        return _flow(self.second.small, self.first.small)


class _Hypothesis(NamedTuple):
    """Maps at the working size."""

    to_first: np.ndarray  # (h, w, 2): from each new pixel to its place in the first frame
    to_second: np.ndarray
    share_of_second: np.ndarray
    weight: np.ndarray


class Between(NamedTuple):
    """A step with those around it."""

    earlier: Step | None
    step: Step
    later: Step | None

    def draw(self, fraction: float) -> np.ndarray:
        """The frame at `fraction` of the step, of the real ones' type. Before a cut, the first is held."""
        first, second = self.step.first, self.step.second
        if not self.step.moves:
            return first.pixels
        ends = [_drawable(view.pixels) for view in (first, second)]
        frame = cv2.addWeighted(ends[0], 1 - fraction, ends[1], fraction, 0)
        total = _weight(_disagreement(first.small, second.small))
        for hypothesis in self._hypotheses(fraction):
            moved = _mix(
                _warped(ends[0], hypothesis.to_first),
                _warped(ends[1], hypothesis.to_second),
                hypothesis.share_of_second,
            )
            total = total + hypothesis.weight
            frame = _mix(frame, moved, hypothesis.weight / total)
        return frame if frame.dtype == np.uint8 else np.rint(frame.clip(0, 1) * 65535).astype(np.uint16)

    def _hypotheses(self, fraction: float) -> Iterator[_Hypothesis]:
        step = self.step
        forward, backward = _carried(step.forward, fraction), -_carried(step.backward, 1 - fraction)
        # With the acceleration a, a point lags behind the straight line by a t (1 - t) / 2.
        lag = self._acceleration(forward, backward, fraction) * (fraction * (1 - fraction) / 2)
        shown = np.ones(forward.shape[:2], np.float32)
        for motion in (forward, backward):
            to_first, to_second = lag - fraction * motion, lag + (1 - fraction) * motion
            in_first, in_second = (_sample(shown, flow, cv2.BORDER_CONSTANT) + _TINY for flow in (to_first, to_second))
            in_both = np.minimum(in_first, in_second)
            differences = _disagreement(_sample(step.first.small, to_first), _sample(step.second.small, to_second))
            share = fraction * in_second / (fraction * in_second + (1 - fraction) * in_first)
            yield _Hypothesis(to_first, to_second, share, _weight(in_both * differences + (1 - in_both) * _UNCHECKED))

    def _acceleration(self, forward: np.ndarray, backward: np.ndarray, fraction: float) -> np.ndarray:
        """Of each new pixel, in pixels for a step squared: the mean of what is seen at the step's two ends."""
        step, total = self.step, np.zeros_like(forward)
        if self.earlier and self.earlier.moves:
            at_first = _second_difference(step.forward, self.earlier.backward, self.earlier.span / step.span)
            total += _sample(at_first, -fraction * forward)
        if self.later and self.later.moves:
            at_second = _second_difference(step.backward, self.later.forward, self.later.span / step.span)
            total += _sample(at_second, (1 - fraction) * backward)
        return cv2.GaussianBlur(total, (0, 0), _ACCELERATION_BLUR) * (_ACCELERATION_TRUST / 2)


def betweens(views: Iterable[View]) -> Iterator[Between]:
    """One for each pair of neighbours. Only four frames are held at a time."""
    steps = (Step(first, second) for first, second in pairwise(views))
    earlier = None
    for step, later in pairwise(chain(steps, [None])):
        assert step
        yield Between(earlier, step, later)
        earlier = step


def _measuring_size(height: int, width: int) -> Size:
    pixels = min(max(height * width, _LEAST_PIXELS), _MOST_PIXELS)
    if pixels == height * width and min(height, width) >= _LEAST_SIDE:
        return height, width
    return working_size(height, width, pixels, multiple=8)


def _flow(frame: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where each pixel of `frame` is in `other`, `(h, w, 2)`. Its edges matter more here than in a forecast."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setVariationalRefinementAlpha(8)
    return dis.calc(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.cvtColor(other, cv2.COLOR_RGB2GRAY), None)


def _carried(flow: np.ndarray, fraction: float) -> np.ndarray:
    """`flow` at the places where its pixels are after `fraction` of it: the fixed point of `v = flow(p - t v)`."""
    return _sample(flow, -fraction * _sample(flow, -fraction * flow))


def _second_difference(inward: np.ndarray, outward: np.ndarray, outward_span: float) -> np.ndarray:
    """The acceleration at a frame, from its flows across a step of length 1 and the other way across `outward_span`."""
    return (inward + outward / outward_span) * (2 / (1 + outward_span))


def _sample(values: np.ndarray, flow: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    return cv2.remap(values, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, None, border)


def _disagreement(frame: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.absdiff(frame, other), cv2.COLOR_RGB2GRAY).astype(np.float32)


def _weight(disagreement: np.ndarray) -> np.ndarray:
    return cv2.pow(cv2.GaussianBlur(disagreement, (0, 0), _NEIGHBOURHOOD) + _NOISE, -_SELECTIVITY)


def _drawable(pixels: np.ndarray) -> np.ndarray:
    """The renderer takes bytes or floats."""
    return pixels if pixels.dtype == np.uint8 else pixels * np.float32(1 / 65535)


def _warped(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    in_pixels = flow * np.array([width / flow.shape[1], height / flow.shape[0]], np.float32)
    layer = Layer(as_pixels(picture[None], torch.device("cpu")), flow=torch.from_numpy(in_pixels).movedim(-1, 0)[None])
    with keeping_detail():
        return render([layer], (height, width))[0].movedim(0, -1).contiguous().numpy()


def _mix(frame: np.ndarray, other: np.ndarray, share_of_other: np.ndarray) -> np.ndarray:
    share = cv2.resize(share_of_other, (frame.shape[1], frame.shape[0]))
    return cv2.blendLinear(frame, other, 1 - share, share)
