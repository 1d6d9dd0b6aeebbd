"""What the pipelines and the trainer ask of a model, whichever one they hold."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from torch import Tensor

from cvf.render import Layer, WarpAndPaint

Randn = Callable[[tuple[int, ...]], Tensor]
"""Draws standard normal noise of a shape, from the caller's generators."""


class ObservedMotion(NamedTuple):
    """How the cells of a clip's last picture came to be where they are, in working pixels.

    Only different pictures count. A batch is filled up by showing a clip's oldest picture again.
    """

    travelled: Tensor  # (B, n, 2, h, w): each cell's offset in each earlier picture, newest first
    camera: Tensor  # the same, had it moved with the camera
    course: Tensor  # (B, 2, h, w): the constant velocity that best fits each cell's layer, for each picture
    steadiness: Tensor  # (B, 1, h, w): from 0 to 1, how exactly the cell kept to that
    pace: Tensor  # (B,): pictures for each frame, under 1 if the clip repeats frames
    length: Tensor  # (B,): how many of the `n` offsets are real


class Context(NamedTuple):
    """The frames seen so far, as a denoiser reads them. The fields after `appearance` come with velocities."""

    latents: Tensor  # (B, n, ...), oldest first
    appearance: Tensor | None = None  # what the latents leave out, if the autoencoder supplies it
    course: Tensor | None = None  # as in `ObservedMotion`, for each frame
    steadiness: Tensor | None = None
    length: Tensor | None = None  # (B,): how many of the newest latents are real
    camera: Tensor | None = None  # like `latents`: the part of them that is the camera's
    corrections: Tensor | None = None  # (B, 2, 2, h, w): what the pixels would add to the newest, at two scales


class Autoencoder(Protocol):
    """Turns frames into latents and back. A "scene" is whatever it needs to draw the current frame."""

    latent_kind: str  # in words; a denoiser fits if it names the same
    extra_frames: int  # frames that `encode` needs beyond one for each latent
    predicts_motion: bool  # whether it is a `MotionEncoder`

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        """The size at which it reads frames of `height x width`."""

    def encode(self, frames: Tensor, last: Tensor) -> tuple[Context, Any]:
        """Encode `frames` `(B, T, 3, h, w)` at the working size; `last` is the last as `as_pixels` gives it."""

    def move(self, scene: Any, latent: Tensor, variance: Tensor, fraction: float = 1.0) -> Any:
        """The scene after `fraction` of the step to `latent`; `variance` is what the step leaves undecided."""

    def decode(self, scenes: Sequence[Any]) -> Iterator[list[Layer]]:
        """The layers of each of some scenes of one rollout."""


class MotionEncoder(Autoencoder, Protocol):
    """An autoencoder whose latents are velocities and whose scenes are `MovingScene`s, which can be steered."""

    def encode(self, frames: Tensor, last: Tensor, *, motion: ObservedMotion | None = None) -> tuple[Context, Any]:
        """Without `motion`, plain optical flow stands in for it."""


class MovingScene(Protocol):
    """A scene that moves the last real frame. Its first layer is that frame along a flow, and the others are paint."""

    @property
    def displacement(self) -> Tensor:
        """`(B, 2, h, w)`: how far each cell of that frame has gone, in working pixels."""

    @property
    def cell_size(self) -> float:
        """In working pixels."""

    def uncertainty(self) -> Tensor:
        """`(B, 1, h, w)`: the expected error of each cell's position, in pixels of the video."""

    def showing(self, pixels: Tensor, thumbnail: Tensor, displacement: Tensor) -> Self:
        """The scene of another picture, given at full size and at one pixel a cell, under another displacement."""


class Memory(Protocol):
    """A denoiser's view of the past, ready for one crossing of the bridge."""

    @property
    def z_prev(self) -> Tensor:
        """Where the bridge starts."""

    @property
    def variance(self) -> Tensor:
        """`Var(z_next | context)`, or zeros if the denoiser has no estimate."""


class Denoiser(Protocol):
    latent_kind: str
    config: Any  # has `context_length`, the number of latents read

    def begin(self, context: Context) -> Memory:
        """Read the context, once for a whole rollout."""

    def __call__(self, z_t: Tensor, t: Tensor, memory: Any) -> Tensor:
        """Predict `z_next` from the point `z_t` on the bridge; `t` is `(B,)`."""

    def noise(self, memory: Any, randn: Randn) -> Tensor:
        """Unit-variance noise for the bridge."""

    def new_latents(self, z_next: Tensor) -> list[Tensor]:
        """The latents of the new frames in `z_next`."""

    def advance(self, memory: Any, z_next: Tensor) -> Memory:
        """Take `z_next` as what happened."""


class Tracks(NamedTuple):
    """Paths in working pixels, padded to one count for the batch."""

    starts: Tensor  # (B, N, 2)
    moves: Tensor  # (B, T, N, 2): from the start to where the point is in each new frame
    valid: Tensor  # (B, N): False for padding, whose moves are zero


class Animator(Protocol):
    finds_objects: bool  # if not, it has no `outline` or `displacement`, and its own warp and paint draw everything

    def outline(self, photo: np.ndarray, point: np.ndarray, decide: bool = True) -> np.ndarray:
        """Logits, at the uint8 `photo`'s size, of the object at `point` `(x, y)`. Unless `decide`, they may hedge."""

    def working_size(self, height: int, width: int) -> tuple[int, int]:
        """The size at which it reads a photo of `height x width`."""

    def prepare(self, image: Tensor, tracks: Tracks) -> Any:
        """Whatever can be done once for `image` `(B, 3, h, w)` and its whole tracks."""

    def displacement(self, prepared: Any, moves: Tensor) -> Tensor:
        """The dense forward flow `(B, T, 2, m, n)`, in working pixels, for `moves` `(B, T, N, 2)`."""

    def __call__(self, prepared: Any, moves: Tensor) -> WarpAndPaint:
        """The maps of `B * T` frames, for `moves` `(B, T, N, 2)`."""


Bundle = TypeVar("Bundle")


def map_tensors(function: Callable[..., Tensor], *bundles: Bundle) -> Bundle:
    """Apply `function` across matching tensors of scenes or memories, which all have the batch first."""
    first: Any = bundles[0]
    if isinstance(first, Tensor):
        return function(*bundles)  # type: ignore[return-value]
    if not hasattr(first, "_fields"):
        return first
    return type(first)(*(map_tensors(function, *parts) for parts in zip(*bundles)))  # type: ignore[call-overload]
