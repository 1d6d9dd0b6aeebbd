"""Animate a photo along trajectories."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from cvf.media import MediaInput, resize, to_tensor
from cvf.models.interfaces import Animator
from cvf.models.painter import Canvas, Layers, blend, warp
from cvf.models.segmenter import Segmenter
from cvf.motion import upsample
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.inputs import check_options, input_files, read_within_limit, to_tracks
from cvf.pipelines.output import VideoOutput
from cvf.pipelines.results import FRAMES_AT_ONCE, Callback, Step, collect, streamed
from cvf.trajectories import for_batch, positions

_LAYERS = ("flow", "warped", "hallucination", "mask")


class TrajectoryToVideoPipeline(CVFPipeline):
    """Makes each frame from the photo, by moving the trajectories' end points along (Hao et al., section 3.4)."""

    task = "animate"
    _optional_components: ClassVar[list[str]] = ["segmenter"]

    def __init__(self, network: Animator, segmenter: Segmenter | None = None) -> None:
        super().__init__()
        self.register_modules(network=network, segmenter=segmenter)

    def __call__(
        self,
        image: MediaInput,
        trajectories: Any,
        num_frames: int = 24,
        *,
        generator: object = None,
        output_type: str = "np",
        return_layers: bool = False,
        return_dict: bool = True,
        callback_on_step_end: Callback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] | None = None,
    ) -> Any:
        """Animate `image` at its own size. Of a video, the last frame is taken.

        Args:
            trajectories: Lists of `(x, y)` pixels, evenly spaced in time, or a trajectory file. One point is a pin.
            generator: Has no effect, since nothing here is random.
            return_layers: Also return the flow, the warped image, the hallucination and the mask.

        ```python
        drag = CVFPipeline.from_pretrained("cvf-drag-small")
        drag("photo.jpg", trajectories=[[(120, 80), (160, 70)], [(20, 20)]]).save("moved.mp4")
        ```
        """
        check_options(output_type, num_frames=num_frames or 0)
        images = _read(image, num_frames * (4 if return_layers else 1))
        paths = _paths(images, trajectories, num_frames)
        steps, keep = self._steps(images, paths, return_layers), ("frames", *_LAYERS * return_layers)
        made = collect(
            self, steps, num_frames, output_type, callback_on_step_end, callback_on_step_end_tensor_inputs, keep
        )
        output = VideoOutput(**made, paths=paths, inputs=input_files(image))
        return output if return_dict else (output.frames,)

    def stream(
        self, image: MediaInput, trajectories: Any, num_frames: int = 24, *, output_type: str = "np"
    ) -> Iterator[Any]:
        """Make the same frames one at a time. A batch adds a leading axis."""
        check_options(output_type, num_frames=num_frames or 0)
        images = _read(image, 4)
        return streamed(self._steps(images, _paths(images, trajectories, num_frames)), output_type)

    def _steps(self, images: np.ndarray, paths: list[np.ndarray], with_layers: bool = False) -> Iterator[Step]:
        device, size = self.device, images.shape[1:3]
        working = self.network.working_size(*size)
        tracks, canvas = to_tracks(paths, size, working, device), Canvas.of(to_tensor(images, device))
        rig = self.network.prepare(to_tensor(np.stack([resize(image, working) for image in images]), device), tracks)
        for moves in tracks.moves.split(FRAMES_AT_ONCE, 1):
            for layers in self.network(rig, moves).by_frame(moves.shape[1]):
                extra = _full_size(canvas, layers) if with_layers else {}
                yield {"frames": blend(canvas, layers).clamp_(0, 1)} | extra


def _read(image: MediaInput, frames_held: int) -> np.ndarray:
    return np.stack([clip.frames[-1] for clip in read_within_limit(image, 1, frames_held, stills=True)])


def _paths(images: np.ndarray, trajectories: Any, num_frames: int) -> list[np.ndarray]:
    return [positions(item, num_frames) for item in for_batch(trajectories, len(images), size=images.shape[1:3])]


def _full_size(canvas: Canvas, layers: Layers) -> Step:
    size = canvas.image.shape[-2:]
    return {
        "flow": upsample(layers.flow, size) * layers.flow.new_tensor(size[::-1]).view(2, 1, 1) / 2,
        "warped": warp(canvas, layers.flow).clamp_(0, 1),
        "hallucination": upsample(layers.hallucination, size).clamp_(0, 1),
        "mask": upsample(layers.mask, size),
    }
