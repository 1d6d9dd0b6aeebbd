"""The default animator. It outlines the object under a drag, and completes many tracks to a dense flow."""

import copy
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor

from cvf.media import resize, to_tensor
from cvf.models.backbone import Backbone
from cvf.models.blocks import Head
from cvf.models.grouping import STRIDE, Grouping, lone_drags
from cvf.models.interfaces import Tracks
from cvf.models.outlining import region_at, spread_over, stability
from cvf.models.painter import Painter
from cvf.motion import cell_centres, sample_points, working_size
from cvf.render import Box, WarpAndPaint
from cvf.storage.migrations import rename_weights

_MAX_DEPTH = 4.0  # the nearest cell outweighs the furthest by e^4 where they collide
_LEAST_SHARPNESS, _SHARPNESS_RANGE = 0.7, 4.0  # of the factor on the logits
_LOG_ERROR = -1.5  # of an untrained network
_CAMERA_UNIT = 128.0  # working pixels, about the picture's radius
_CAMERA_RIDGE = (0.03, 0.03, 0.003)  # few tracks give a shift, not a shear
_SOFTENING = 0.5  # of the painter's thin paint: enough to hide the flow's errors, too little to look blurred
_VAGUE = 0.7  # an outline less stable than this is asked for again, from other points that may be on the object
_POSSIBLE = -2.0  # the logit of such a point
_OTHER_POINTS = 3
_CLOSE_UP_MARGIN = 0.3  # of an object's longer side, on each side of it
_CLOSE_UP_WEIGHT = 0.65  # of the second look at an object, against the first
_ENDLESS = 0.15  # of the close-up's rim: what runs off it along more is sky or ground, which has no outline


class Rig(NamedTuple):
    """A photo tied to its tracks. Maps are at `STRIDE`."""

    thumbnail: Tensor  # (B, 3, h, w)
    weights: Tensor  # (B, N, h, w): the share of each track's move that each cell makes
    depth: Tensor  # (B, 1, h, w)
    error: Tensor  # (B, 1, h, w): the expected error of the dense flow, for each pixel that the tracks move
    logits: Tensor  # (B, N + 2, h, w): of following each track, staying put and following the camera


class TrajectoryNetwork(ModelMixin, ConfigMixin):
    """Each cell follows a track, follows the camera or stays put: `flow(x) = sum_n weight_n(x) move_n`.

    That is linear in the tracks' moves, so the large network runs once a photo and frames cannot flicker.

    Args:
        working_pixels: Area of the working size.
        widths: Channels of the U-Net at strides 8, 16 and 32.
        painter_width: Channels of the painter.
        grip_radius: Working pixels around a track's start that follow it whatever they show.
        has_outliner: Whether a second grouping network is trained on outlines alone. If not, the first serves.
    """

    finds_objects = True

    @register_to_config
    def __init__(
        self,
        working_pixels: int = 192 * 256,
        widths: tuple[int, ...] = (80, 112, 128),
        painter_width: int = 24,
        grip_radius: float = 6.0,
        has_outliner: bool = False,
    ) -> None:
        super().__init__()
        self.backbone = Backbone().requires_grad_(False)
        self.grouping = Grouping(widths, grip_radius)
        self.sharpness = Head(widths[-1], 1)
        self.painter = Painter(painter_width, STRIDE)
        self.outliner = Grouping(widths, grip_radius).requires_grad_(False) if has_outliner else None
        self.register_load_state_dict_pre_hook(rename_weights)

    def add_outliner(self) -> Grouping:
        """The outliner, which starts as a copy of the grouping network if there is none yet."""
        if self.outliner is None:
            self.outliner = copy.deepcopy(self.grouping).requires_grad_(False)
            self.register_to_config(has_outliner=True)
        return self.outliner

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        return working_size(height, width, self.config.working_pixels)

    def outline(self, photo: np.ndarray, point: np.ndarray, decide: bool = True) -> np.ndarray:
        """Look at the whole photo, and then again at the surroundings of what that found.

        A point on a detail, such as an eye, leaves the network torn between the part and the whole. With `decide`, it
        then takes the clearest outline that other points nearby give. Without, the logits stay honest odds.
        """
        whole = Box.whole(photo.shape)
        logits, point = self._look(photo, point, whole, decide)
        left, top, width, height = cv2.boundingRect(region_at(logits > 0, point))
        margin = round(_CLOSE_UP_MARGIN * max(width, height, max(whole.size) / 4))
        box = Box(left, top, left + width, top + height).grown(margin).inside(whole)
        if width and box != whole:
            logits[box.slices] += _CLOSE_UP_WEIGHT * (self._look(photo, point, box, decide)[0] - logits[box.slices])
            if decide and _runs_off(logits, box):
                return np.zeros_like(logits)
        return logits

    def prepare(self, image: Tensor, tracks: Tracks) -> Rig:
        """Read `image` `(B, 3, H, W)` at the working size, with its whole tracks."""
        groups = self.grouping(self.backbone(image), tracks)
        # The logits are honest odds. A lone drag should commit to one outline, and many tracks should hedge.
        sharpness = _LEAST_SHARPNESS + _SHARPNESS_RANGE * (self.sharpness(groups.summary) - 1).sigmoid()
        with torch.autocast(image.device.type, enabled=False):
            following, _, with_camera = (groups.logits * sharpness).softmax(1).tensor_split([-2, -1], 1)
            votes = (2 * sample_points(groups.on_camera, tracks.starts, STRIDE)).sigmoid() * tracks.valid[..., None]
            weights = following + with_camera * _affine_weights(tracks.starts, votes, with_camera)

            travel = tracks.moves.norm(dim=3).amax(1)
            lead = (travel / (travel.amax(1, keepdim=True) + 0.5))[..., None, None]
            nearness = ((following.detach() + groups.grip) * lead).sum(1, keepdim=True) + groups.depth / 2
        return Rig(
            thumbnail=F.avg_pool2d(image, STRIDE),
            weights=weights,
            depth=_MAX_DEPTH * nearness.tanh(),
            error=(groups.log_error.clamp(-5, 3) + _LOG_ERROR).exp(),
            logits=groups.logits,
        )

    def displacement(self, rig: Rig, moves: Tensor) -> Tensor:
        """The dense forward flow `(B, T, 2, h, w)` for the tracks' `moves` `(B, T, N, 2)`."""
        with torch.autocast(moves.device.type, enabled=False):
            return (moves.mT.flatten(1, 2) @ rig.weights.flatten(2)).view(*moves.shape[:2], 2, *rig.depth.shape[-2:])

    def expected_error(self, rig: Rig, moves: Tensor) -> Tensor:
        """That of `displacement`, `(B, T, 1, h, w)`."""
        return rig.error[:, None] * moves.norm(dim=3).amax(2)[..., None, None, None]

    def forward(self, rig: Rig, moves: Tensor, softening: float = _SOFTENING) -> WarpAndPaint:
        """The maps of `B * T` frames."""
        thumbnail, depth = (x.repeat_interleave(moves.shape[1], 0) for x in (rig.thumbnail, rig.depth))
        displacement = self.displacement(rig, moves).flatten(0, 1)
        error = self.expected_error(rig, moves).flatten(0, 1).detach()
        return self.painter(thumbnail, displacement, depth, error, cover_holes=True, softening=softening)

    def _look(self, photo: np.ndarray, point: np.ndarray, box: Box, decide: bool) -> tuple[np.ndarray, np.ndarray]:
        """The logits of the object at `point`, within `box`, and the point that gave them."""
        size = self.working_size(*box.size)
        features = self.backbone(to_tensor(resize(photo[box.slices], size)[None], self.device))
        to_cells = np.divide(size, box.size)[::-1] / STRIDE

        def ask(cells: np.ndarray) -> Tensor:
            drags = lone_drags(torch.tensor(STRIDE * cells, dtype=torch.float32, device=self.device))
            shared = [level.expand(len(cells), -1, -1, -1) for level in features]
            return (self.outliner or self.grouping)(shared, drags).outline().cpu()

        cells = (point[None] - box.origin) * to_cells
        logits, best = ask(cells), 0
        if decide and stability(logits[0]) < _VAGUE:
            cells = spread_over(region_at(logits[0].numpy() > _POSSIBLE, cells[0]), cells[0], _OTHER_POINTS)
            logits = ask(cells)
            holds = sample_points(logits[None], torch.tensor(cells[None, :1], dtype=torch.float32), 1)[0, 0] > 0
            best = int((stability(logits) * holds).argmax())
        return cv2.resize(logits[best].numpy(), box.size[::-1]), cells[best] / to_cells + box.origin


def _runs_off(logits: np.ndarray, box: Box) -> bool:
    """Whether the outline reaches much of the rim of `box`. The photo's own edge does not count."""
    rim = cv2.rectangle(np.zeros(logits.shape, np.uint8), box[:2], np.subtract(box[2:], 1), 1)[1:-1, 1:-1] > 0
    return bool(rim.any() and (logits[1:-1, 1:-1][rim] > 0).mean() > _ENDLESS)


def _affine_weights(starts: Tensor, votes: Tensor, like: Tensor) -> Tensor:
    """Weights `(B, N, h, w)` that turn the tracks' moves into the affine flow that fits them, each by its vote."""
    cells = cell_centres(like, STRIDE).flatten(2)
    centre = cells.mean(2, keepdim=True)
    at_tracks = F.pad((starts - centre.mT) / _CAMERA_UNIT, (0, 1), value=1)
    at_cells = F.pad((cells - centre) / _CAMERA_UNIT, (0, 0, 0, 1), value=1)
    ridge = torch.diag(starts.new_tensor(_CAMERA_RIDGE))
    fit = torch.linalg.solve((at_tracks * votes).mT @ at_tracks + ridge, (at_tracks * votes).mT)
    return (fit.mT @ at_cells).unflatten(2, like.shape[-2:])
