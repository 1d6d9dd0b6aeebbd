"""Animate a photo along trajectories."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, TypedDict, Unpack, overload

import numpy as np
import torch

from cvf.media import MediaInput, read_batch, to_tensor
from cvf.media.limits import check_result_size
from cvf.models.interfaces import Animator
from cvf.models.segmenter import Segmenter
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.direction import Direction, DirectionOptions, Masks, read_directions
from cvf.pipelines.dragging import DraggedPhoto, make_outliner
from cvf.pipelines.inputs import STREAM_FRAMES, check_options, float_frames, input_files
from cvf.pipelines.output import VideoOutput, Videos
from cvf.pipelines.results import Callback, Frame, OutputType, Tensors, collect, streamed
from cvf.render import Layer, as_pixels, hao_maps, render
from cvf.scene import CameraMove
from cvf.trajectories import TrajectoriesInput

_MAPS = 4  # with `return_layers`, a frame takes this many times its memory


class AnimationOptions(TypedDict, total=False):
    """The keywords of a call, for its overloads."""

    masks: Masks | None
    camera: CameraMove | None
    ease: bool
    loop: bool
    generator: torch.Generator | Sequence[torch.Generator] | None
    output_type: OutputType
    return_layers: bool
    callback_on_step_end: Callback | None
    callback_on_step_end_tensor_inputs: Sequence[str] | None


class TrajectoryToVideoPipeline(CVFPipeline):
    """Makes each frame from the photo, by moving the trajectories' end points along (Hao et al., section 3.4).

    Args:
        network: Outlines what is dragged, and completes many tracks to a dense flow.
        segmenter: Finds better outlines than the network does alone.
    """

    task = "animate"
    _optional_components: ClassVar[list[str]] = ["segmenter"]

    def __init__(self, network: Animator, segmenter: Segmenter | None = None) -> None:
        super().__init__()
        self.register_modules(network=network, segmenter=segmenter)

    @overload  # type: ignore[override]
    def __call__(
        self,
        image: MediaInput,
        trajectories: TrajectoriesInput | None = None,
        num_frames: int = 24,
        *,
        return_dict: Literal[True] = True,
        **options: Unpack[AnimationOptions],
    ) -> VideoOutput: ...
    @overload
    def __call__(
        self,
        image: MediaInput,
        trajectories: TrajectoriesInput | None = None,
        num_frames: int = 24,
        *,
        return_dict: Literal[False],
        **options: Unpack[AnimationOptions],
    ) -> tuple[Videos]: ...
    def __call__(
        self,
        image: MediaInput,
        trajectories: TrajectoriesInput | None = None,
        num_frames: int = 24,
        *,
        masks: Masks | None = None,
        camera: CameraMove | None = None,
        ease: bool = False,
        loop: bool = False,
        generator: torch.Generator | Sequence[torch.Generator] | None = None,
        output_type: OutputType = "np",
        return_layers: bool = False,
        return_dict: bool = True,
        callback_on_step_end: Callback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] | None = None,
    ) -> VideoOutput | tuple[Videos]:
        """Animate `image` at its own size. Of a video, the last frame is taken.

        Args:
            trajectories: Lists of `(x, y)` pixels, evenly spaced in time, or a trajectory file. One point is a pin.
            masks: For each trajectory, the outline of its object or None. Those with equal masks hold one object.
            camera: Where the view ends, such as `{"pan": (40, 0), "zoom": 1.2, "roll": 5}`.
            ease: Start and stop smoothly.
            loop: Go there and back, so that the video can repeat.
            generator: Has no effect, since nothing here is random.
            return_layers: Also return each trajectory's object, the flow, the warp, the hallucination and the mask.

        ```python
        drag = CVFPipeline.from_pretrained("cvf-drag-base")
        drag("photo.jpg", trajectories=[[(120, 80), (160, 70)], [(20, 20)]]).save("moved.mp4")
        ```
        """
        check_options(output_type, num_frames=num_frames or 0)
        held = _MAPS * num_frames if return_layers else float_frames(num_frames, output_type)
        direction = DirectionOptions(trajectories=trajectories, masks=masks, camera=camera, ease=ease, loop=loop)
        photos, directions = _read(image, direction, num_frames, held)
        if return_layers:  # an outline takes a twelfth of a frame's memory
            check_result_size(sum(len(each.masks) for each in directions) // 12, photos[0][..., 0].size)
        dragged = self._take_apart(photos, directions)

        made = self._frames(photos, dragged, return_layers)
        output = VideoOutput(
            **collect(self, made, num_frames, output_type, callback_on_step_end, callback_on_step_end_tensor_inputs),
            paths=[each.shown_paths() for each in directions],
            objects=[each.scene.outlines() for each in dragged] if return_layers else None,
            inputs=input_files(image),
        )
        return output if return_dict else (output.frames,)

    def stream(  # type: ignore[override]
        self,
        image: MediaInput,
        trajectories: TrajectoriesInput | None = None,
        num_frames: int = 24,
        *,
        masks: Masks | None = None,
        camera: CameraMove | None = None,
        ease: bool = False,
        loop: bool = False,
        output_type: OutputType = "np",
    ) -> Iterator[Frame]:
        """Make the same frames one at a time. A batch adds a leading axis."""
        check_options(output_type, num_frames=num_frames or 0)
        direction = DirectionOptions(trajectories=trajectories, masks=masks, camera=camera, ease=ease, loop=loop)
        photos, directions = _read(image, direction, num_frames, STREAM_FRAMES)
        return streamed(self._frames(photos, self._take_apart(photos, directions)), output_type)

    def _take_apart(self, photos: list[np.ndarray], directions: list[Direction]) -> list[DraggedPhoto]:
        outliner = make_outliner(self.network, self.segmenter)
        return [DraggedPhoto(*each, self.network, outliner, self.device) for each in zip(photos, directions)]

    def _frames(self, photos: list[np.ndarray], dragged: list[DraggedPhoto], maps: bool = False) -> Iterator[Tensors]:
        for stacks in zip(*(each.frames() for each in dragged)):
            drawn = [self._draw(photo, layers, maps) for photo, layers in zip(photos, stacks)]
            yield drawn[0] if len(drawn) == 1 else {name: torch.cat([one[name] for one in drawn]) for name in drawn[0]}

    def _draw(self, photo: np.ndarray, layers: list[Layer], maps: bool) -> Tensors:
        frame = render(layers, (photo.shape[0], photo.shape[1]))
        if not maps:
            return {"frames": frame}
        floats = to_tensor(frame.movedim(1, -1)) if frame.dtype == torch.uint8 else frame.clamp(0, 1)
        return {"frames": frame} | hao_maps(layers, as_pixels(photo[None], frame.device), floats)._asdict()


def _read(
    image: MediaInput, direction: DirectionOptions, num_frames: int, frames_held: int
) -> tuple[list[np.ndarray], list[Direction]]:
    photos = [clip.frames[-1] for clip in read_batch(image, 1, stills=True, frames_held=frames_held)]
    size = (photos[0].shape[0], photos[0].shape[1])
    return photos, read_directions(**direction, batch=len(photos), size=size, num_frames=num_frames)
