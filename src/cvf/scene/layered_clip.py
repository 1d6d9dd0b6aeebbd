"""A clip's last frame taken apart into a complete background and the things that move in front of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from cvf.motion import FLOW_STRIDE, cell_centres
from cvf.motion.layout import Layout, Thing
from cvf.motion.masks import grown, moved, region_around, shares
from cvf.motion.rigidity import Deformation, NearlyRigid
from cvf.render import Box, Layer, as_pixels
from cvf.scene.camera import Camera, field_of_view
from cvf.scene.margins import padded
from cvf.scene.uncovering import Earlier, uncover

_SPARE, _MAX_MARGIN = 0.01, 1.5  # of the frame's side: the margin for each frame's surprises, and the widest margin
_MAX_SPARE = 0.12
_LIMB = 0.5  # working pixels a frame, by which a thing's parts may have been outside its outline
_CLEAR = 2  # pixels that bicubic sampling reaches
_TAKEN_SHARE = 0.3
_RIM = 2  # cells around a cut-out: one beside it, and a clear one for all that lies further out
_BAND_PIXELS = 150_000  # a smaller band would cost more in calls than it saves


class ObservedClip(NamedTuple):
    """What the layers are cut from."""

    picture: np.ndarray  # uint8 (H, W, 3): the last frame, without what is fixed to the screen
    box: Box  # the part of it inside any black bars
    earlier: list[np.ndarray]  # the frames before it, newest first
    visible: np.ndarray  # bool, at the working size: False where something is fixed to the screen
    layout: Layout

    def sources(self, things: Sequence[Thing]) -> Iterator[Earlier]:
        """The earlier frames as sources of the background, in which `things` were elsewhere."""
        matrices = self.layout.camera.matrices(np.divide(self.picture.shape[:2], self.visible.shape)[::-1])
        for index, (frame, matrix) in enumerate(zip(self.earlier, matrices)):
            hidden = grown(~self.visible, 1)
            for thing in things:
                place = moved(thing.mask, thing.motion.matrices()[index])
                hidden |= grown(place, 2 + round(_LIMB * (index + 1)))
            yield Earlier(frame, matrix, hidden)


class _Piece(NamedTuple):
    pixels: Tensor
    box: Box  # that the pixels cover, in the last frame's pixels
    rigid: NearlyRigid


class _CutOut(NamedTuple):
    piece: _Piece
    near: np.ndarray  # bool cells over the piece's box and a `_RIM` around it: those on or beside the thing


class LayeredClip:
    """Does all that is done once, so that each frame is only placed and drawn.

    Args:
        reach: For how many of the layout's steps things may move. It sets how much is made up around and behind them.
        taken: bool `(H, W)`: where objects were lifted out of the picture, whose motion is no longer to be followed.
        camera: A move of the view, on top of the clip's own.
        is_reused: Whether more than one frame will be drawn.
    """

    def __init__(
        self,
        footage: ObservedClip,
        reach: float,
        device: torch.device,
        taken: np.ndarray | None = None,
        camera: Camera | None = None,
        is_reused: bool = True,
    ) -> None:
        layout, picture, inside = footage.layout, footage.picture, footage.box
        self._is_reused = is_reused
        self.size, self.device = (picture.shape[0], picture.shape[1]), device
        self._zoom = np.divide(self.size, footage.visible.shape)[::-1]  # (x, y) pixels for each working pixel
        things, own = layout.things, layout.background
        if taken is not None:
            gone = shares(taken, footage.visible.shape) > 0
            things = [thing for thing in things if gone[thing.mask].mean() < _TAKEN_SHARE]
            own = own & ~grown(shares(gone, own.shape) > 0, 2)

        gap = np.zeros(self.size, bool)
        self._things = [self._cut_out(footage, thing, gap) for thing in things]
        if things:
            picture = picture.copy()
            uncover(picture, gap, footage.sources(things), reach * max(thing.speed for thing in things))
        view = self._view(layout, reach, camera)
        pixels = padded(picture[inside.slices], inside, view, cv2.BORDER_REFLECT)
        self._background = _Piece(as_pixels(pixels[None], device), view, NearlyRigid(self._tensor(own[None])))

    def background_motion(self, displacement: Tensor) -> Deformation:
        """How the background follows `displacement` `(B, 2, h, w)`, in working pixels."""
        return self._background.rigid(displacement)

    def layers(
        self, displacement: Tensor, copies: int, background: Deformation | None = None, views: Camera | None = None
    ) -> Iterator[list[Layer]]:
        """The layers of some frames, whose `copies` futures each follow one another in `displacement`.

        `background` takes the place of `background_motion`, and `views` has the camera of each frame.
        """
        zoom = self._tensor(self._zoom).view(2, 1, 1)
        centres = cell_centres(displacement, FLOW_STRIDE) * zoom
        places = centres.expand(len(displacement), -1, -1, -1)
        if views:
            matrices = self._tensor(np.repeat([view.inverse().matrix() for view in views], copies, 0))
            places = (matrices[..., :2] @ places.flatten(2) + matrices[..., 2:]).view_as(places)
        motions = [background or self.background_motion(displacement)]
        motions += [thing.piece.rigid(displacement) for thing in self._things]
        sources = [(motion.sources(places / zoom) * zoom).split(copies) for motion in motions]

        for behind, *in_front in zip(*sources):
            layers = [self._layer(self._background, behind - centres, Box.whole(self.size))]
            for thing, source in zip(self._things, in_front):
                showing = _cells_showing(thing, source)
                if showing.any():
                    cells = Box.of(region_around(showing, 0))
                    layer = self._layer(thing.piece, (source - centres)[..., *cells.slices], self._in_pixels(cells))
                    layers.append(replace(layer, parts=self._bands(showing, cells)))
            yield layers

    def _layer(self, piece: _Piece, flow: Tensor, box: Box) -> Layer:
        left, top = piece.box.left, piece.box.top
        matrix = np.array([[1.0, 0, -left], [0, 1, -top]])
        return Layer(piece.pixels, matrix, flow, box, (left, top), is_reused=self._is_reused)

    def _in_pixels(self, cells: Box) -> Box:
        return Box.around((cells.corners * self._zoom * FLOW_STRIDE).round())

    def _bands(self, showing: np.ndarray, cells: Box) -> list[Box]:
        """The box of `cells` cut into bands, each as wide as what is `showing` in it. Much of a box is often clear."""
        step, bands = math.ceil(_BAND_PIXELS / (cells.size[1] * FLOW_STRIDE**2 * self._zoom.prod())), []
        for top in range(cells.top, cells.bottom, step):
            if len(columns := np.flatnonzero(showing[top : top + step].any(0))):
                bands.append(self._in_pixels(Box(columns[0], top, columns[-1] + 1, min(top + step, cells.bottom))))
        return bands

    def _cut_out(self, footage: ObservedClip, thing: Thing, gap: np.ndarray) -> _CutOut:
        """Also marks in `gap` what the thing hides. Its soft edge lies outside that, so at rest nothing changes."""
        near = Box.of(region_around(thing.mask, 3))
        scaled = Box.around((near.corners * self._zoom).round())
        box = scaled.inside(footage.box)
        alpha = thing_alpha(thing.mask[near.slices], scaled.size)[box.seen_from(scaled).slices]
        gap[box.slices] |= alpha == 255
        pixels = cv2.cvtColor(footage.picture[box.slices], cv2.COLOR_RGB2RGBA)
        pixels = cv2.multiply(pixels, cv2.merge([alpha] * 4), scale=1 / 255)

        # Where the picture's edge cuts the thing off, it goes on mirrored.
        height, width = box.size
        edges = ((alpha[0], height), (alpha[-1], height), (alpha[:, 0], width), (alpha[:, -1], width))
        top, bottom, left, right = (length if edge.max() == 255 else 0 for edge, length in edges)
        pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_REFLECT)
        pixels = cv2.copyMakeBorder(pixels, *[_CLEAR] * 4, cv2.BORDER_CONSTANT)
        covered = Box(box.left - left, box.top - top, box.right + right, box.bottom + bottom).grown(_CLEAR)
        rigid = NearlyRigid(self._tensor(thing_weight(thing.mask)[None]))
        cells = np.ceil(covered.size / self._zoom[::-1] / FLOW_STRIDE).astype(int)
        on_cells = shares(cv2.extractChannel(pixels, 3) > 0, tuple(cells)) > 0
        return _CutOut(_Piece(as_pixels(pixels[None], self.device), covered, rigid), grown(np.pad(on_cells, _RIM), 1))

    def _view(self, layout: Layout, reach: float, camera: Camera | None) -> Box:
        """The frame and what may come into it."""
        seen, sides = field_of_view(camera or [], self.size), np.array(self.size[::-1])
        corners = Box.whole(self.size).corners / self._zoom
        arriving = np.vstack([[0, 0], *layout.camera.steady().offsets(corners)[:1]]) * reach * self._zoom
        spare = min(_SPARE * reach, _MAX_SPARE) * sides
        before, after = (np.minimum(side + spare, _MAX_MARGIN * sides) for side in (-arriving.min(0), arriving.max(0)))
        return Box.around(np.array([seen.origin - before, seen.corners[-1] + after]))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32, order="C")).to(self.device)


def _cells_showing(thing: _CutOut, sources: Tensor) -> np.ndarray:
    """The bool mask of the cells whose `sources` `(B, 2, h, w)` lie on or beside the thing, in any of the futures."""
    box, near = thing.piece.box, thing.near
    to_cells = np.divide(np.subtract(near.shape, 2 * _RIM), box.size)[::-1]
    places = (sources.movedim(1, -1).numpy(force=True) - box.origin) * to_cells
    columns, rows = np.moveaxis(np.floor(places).astype(int) + _RIM, -1, 0)
    return near[rows.clip(0, near.shape[0] - 1), columns.clip(0, near.shape[1] - 1)].any(0)


def thing_alpha(mask: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The uint8 alpha, at `size`, of the thing in the bool `mask`. Its soft edge lies outside the mask."""
    depth = cv2.GaussianBlur(mask.view(np.uint8) * np.uint8(255), (0, 0), 1.0)
    return cv2.convertScaleAbs(cv2.subtract(cv2.resize(depth, (max(size[1], 1), max(size[0], 1))), 16), alpha=3)


def thing_weight(mask: np.ndarray) -> np.ndarray:
    """How much each cell says of the thing's motion. One on its rim is partly background, and says little."""
    return shares(mask, (mask.shape[0] // FLOW_STRIDE, mask.shape[1] // FLOW_STRIDE)) ** 2
