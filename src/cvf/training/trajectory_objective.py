"""Training of the animators on tracks found in the videos themselves (Hao et al., section 4.2)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cvf.data.objects import ObjectBank
from cvf.data.scenes import generate_scene
from cvf.data.windows import WindowSampler
from cvf.media import resize, to_tensor
from cvf.models.grouping import STRIDE
from cvf.models.interfaces import Tracks
from cvf.models.trajectory_network import TrajectoryNetwork
from cvf.motion import FLOW_STRIDE, camera_flow, chain, find_tracks, pick_tracks, upsample
from cvf.training.objective import (
    MAX_TRACKS,
    Batch,
    Example,
    Objective,
    draw_sparsely,
    laplace_loss,
    log_error,
    padded_tracks,
)

_PANNING = 1.0  # working pixels that the camera must move over a window to count as moving
_PANNING_TRACKS = 5  # the least for such a window: one dragged point means "move this", and not "pan"
_MOVING = 0.1  # squared working pixels, above which a cell counts as moving
_LEFT_BEHIND_COST = 2.5  # leaving part of an object behind looks far worse than taking some background along
_LEAST_ERROR = 0.05  # working pixels: a floor that keeps the expected error's likelihood finite


class TrajectoryObjective(Objective):
    """Real clips with 1 to 10 tracks, still ones among them, mixed with generated scenes.

    Each example has the tracks at two times: the frame to draw, and the end. Terms named `exact_*` are those of
    generated scenes with a still camera, whose flow is known exactly.
    """

    def __init__(
        self, network: TrajectoryNetwork, horizon: int, generated_share: float, objects: ObjectBank | None
    ) -> None:
        super().__init__()
        self.network, self.generated_share, self.objects = network, generated_share, objects
        self.window_length = horizon + 1

    def example(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        return self._generated(windows, rng) if rng.random() < self.generated_share else self._real(windows, rng)

    def _real(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        window, last = windows.draw(rng), self.window_length - 1
        # Late frames, which are harder, are drawn more often.
        shown = int(rng.integers(1, last + 1, 2).max()) if rng.random() < 0.5 else int(rng.integers(1, last + 1))
        before, after = window.frames([0, shown])
        forward = window.flows(0, last)
        displacement = chain(forward[None], FLOW_STRIDE)[0]
        panning = camera_flow(displacement[-1:]).abs().mean() > _PANNING
        count = MAX_TRACKS if rng.random() < 0.5 else int(rng.integers(_PANNING_TRACKS if panning else 1, MAX_TRACKS))
        tracks = pick_tracks(find_tracks(before, forward, window.flows(last, 0).flip(0)), count, 0, rng)
        moves = (tracks[:, [shown, last]] - tracks[:, :1]).transpose(0, 1)
        return {
            "before": before,
            "after": after[::2, ::2].copy(),
            "known": np.ones_like(after[::2, ::2, 0]),
            "displacement": upsample(displacement[shown - 1 : shown], after[::STRIDE, ::STRIDE].shape[:2])[0],
            "exact": torch.tensor(0.0),
        } | padded_tracks(tracks[:, 0], moves)

    def _generated(self, windows: WindowSampler, rng: np.random.Generator) -> Example:
        scene = generate_scene(windows, self.objects, rng)
        displacement = resize(scene.displacement, scene.known[::STRIDE, ::STRIDE].shape)
        moves = torch.from_numpy(scene.displacement[scene.points[:, 1], scene.points[:, 0]])
        return {
            "before": scene.before,
            "after": scene.after[::2, ::2].copy(),
            "known": scene.known[::2, ::2].copy(),
            "displacement": torch.from_numpy(displacement).permute(2, 0, 1),
            "exact": torch.tensor(float(not scene.panning)),
        } | padded_tracks(torch.from_numpy(scene.points + 0.5), torch.stack([moves, moves * rng.choice([1, 1, 2])]))

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        image, after, known = to_tensor(batch["before"]), to_tensor(batch["after"]), batch["known"][:, None]
        rig = self.network.prepare(image, Tracks(batch["starts"], batch["moves"], batch["valid"]))
        moves, true, exact = batch["moves"][:, :1], batch["displacement"], batch["exact"]
        maps = self.network(rig, moves, softening=1.0)
        made = draw_sparsely(maps, image)
        # Relative to the whole motion, so that a small object counts as much as a large one.
        unit = true.abs().mean((1, 2, 3)) + 0.03 * true.abs().amax((1, 2, 3)) + 0.1
        miss = (self.network.displacement(rig, moves)[:, 0] - true).abs().mean(1, keepdim=True)
        spread = self.network.expected_error(rig, moves)[:, 0] + _LEAST_ERROR
        pixels, paint = log_error(made * known, after * known), (1 - maps.mask).mean((1, 2, 3))
        return {
            "pixels": (pixels * (1 - exact)).mean(),
            "paint": (paint * (1 - exact)).mean(),
            "flow": (miss.mean((1, 2, 3)) / unit * (1 - exact)).mean(),
            "exact_pixels": (pixels * exact).mean(),
            "exact_paint": (paint * exact).mean(),
            "exact_flow": ((miss * _stakes(true)).mean((1, 2, 3)) / unit * exact).mean(),
            "doubt": laplace_loss(miss, spread),
            "grouping": (_grouping(rig.logits, moves[:, 0], true) * exact).mean(),
        }


def _stakes(true: Tensor) -> Tensor:
    """How much an error counts in each cell."""
    return torch.where(true.square().sum(1, keepdim=True) > _MOVING, _LEFT_BEHIND_COST, 1.0)


def _grouping(logits: Tensor, moves: Tensor, true: Tensor) -> Tensor:
    """Cross-entropy of each cell choosing a track that moves as it does, or staying put if it is still.

    Unlike the flow's error, it still has a gradient where the choice is confidently wrong.
    """
    choices = F.pad(moves, (0, 0, 0, 1))[..., None, None]
    length = true.square().sum(1, keepdim=True)
    error = (choices[:, :, 0] - true[:, :1]).square() + (choices[:, :, 1] - true[:, 1:]).square()
    # A choice fits if it misses by less than about a third of the move, or half a pixel.
    fit = -(error / (0.1 * length + 0.3)).clamp(max=12)
    loss = logits.logsumexp(1) - (logits[:, :-1] + fit - fit.amax(1, keepdim=True)).logsumexp(1)
    return (loss * _stakes(true)[:, 0]).mean((1, 2)) / ((length > _MOVING).float().mean((1, 2, 3)) + 0.03)
