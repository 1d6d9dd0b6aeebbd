"""Continue a video."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from cvf.media import Clip, MediaInput, picture_box, resize, to_tensor
from cvf.models.interfaces import Autoencoder, Denoiser, Memory, map_tensors
from cvf.models.trajectory_network import TrajectoryNetwork
from cvf.motion import is_cut
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.inputs import check_options, input_files, read_within_limit
from cvf.pipelines.output import VideoOutput
from cvf.pipelines.results import FRAMES_AT_ONCE, Callback, Step, collect, streamed
from cvf.pipelines.rollout import rollout
from cvf.pipelines.steering import Steering, default_animator
from cvf.scheduler import CVFScheduler
from cvf.trajectories import for_batch, positions

Generators = torch.Generator | Sequence[torch.Generator] | None
_Box = tuple[slice, slice]
_SAMPLING_STEPS = 5
_MAX_VIDEOS = 512


class _Request(NamedTuple):
    """A checked call, with one clip (and one set of paths) for each input."""

    clips: list[Clip]
    paths: list[np.ndarray] | None
    total: int | None  # frames to make
    copies: int
    steps: int
    slow_motion: int
    generator: Generators


class VideoPredictionPipeline(CVFPipeline):
    """Predicts the frames that follow a video, each by one crossing of the bridge.

    ```text
    ... x x x x x | o o o o o o o o ...
        context     new frames
    ```

    Args:
        animator: Decides what moves with a steered point. Without one, the bundled animator does.
        default_steps: `num_inference_steps` when the call gives none.
    """

    task = "predict"
    _optional_components: ClassVar[list[str]] = ["animator"]
    _callback_tensor_inputs: ClassVar[list[str]] = ["frames", "latents"]

    def __init__(
        self,
        autoencoder: Autoencoder,
        denoiser: Denoiser,
        scheduler: CVFScheduler,
        animator: TrajectoryNetwork | None = None,
        default_steps: int = 1,
    ) -> None:
        super().__init__()
        if autoencoder.latent_kind != denoiser.latent_kind:
            raise ValueError(
                f"mismatched parts: the autoencoder makes {autoencoder.latent_kind}, "
                f"but the denoiser reads {denoiser.latent_kind}"
            )
        self.register_modules(autoencoder=autoencoder, denoiser=denoiser, scheduler=scheduler, animator=animator)
        self.register_to_config(default_steps=default_steps)

    @property
    def context_frames(self) -> int:
        """How many of the input's last frames are used."""
        return int(self.denoiser.config.context_length + self.autoencoder.extra_frames)

    def steps_for(self, futures: int) -> int:
        """The default `num_inference_steps`. One step is deterministic, so several futures need more."""
        return _SAMPLING_STEPS if futures > 1 and self.config.default_steps == 1 else int(self.config.default_steps)

    def __call__(
        self,
        video: MediaInput,
        num_frames: int = 16,
        *,
        num_inference_steps: int | None = None,
        num_videos_per_prompt: int = 1,
        slow_motion: int = 1,
        trajectories: Any = None,
        generator: Generators = None,
        output_type: str = "np",
        return_uncertainty: bool = False,
        return_dict: bool = True,
        callback_on_step_end: Callback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] | None = None,
    ) -> Any:
        """Continue `video` from its end, at its own size.

        Args:
            num_inference_steps: 1 gives the best guess; more draw a sample. Several futures default to 5.
            slow_motion: Frames to draw for each predicted step.
            trajectories: Paths in the pixels of the last frame, which those points then follow.
            generator: One, or one for each video made.

        ```python
        pipe = CVFPipeline.from_pretrained("cvf-predict-small")
        pipe("clip.mp4", num_frames=16).save("future.mp4")
        ```
        """
        check_options(output_type, num_frames=num_frames or 0)
        options = (num_frames, num_inference_steps, num_videos_per_prompt, slow_motion, trajectories, generator)
        request = self._request(video, *options, in_memory=True)
        keep = ["frames"] + ["uncertainty"] * self._needs_motion(return_uncertainty, "return_uncertainty")
        steps = self._steps(request, 1 if callback_on_step_end else FRAMES_AT_ONCE, return_uncertainty)
        callback = (callback_on_step_end, callback_on_step_end_tensor_inputs)
        made = collect(self, steps, num_frames * slow_motion, output_type, *callback, keep)
        output = VideoOutput(
            **made,
            fps=[clip.fps for clip in request.clips for _ in range(request.copies)],
            paths=request.paths and [path for path in request.paths for _ in range(request.copies)],
            inputs=input_files(video),
        )
        return output if return_dict else (output.frames,)

    def stream(
        self,
        video: MediaInput,
        num_frames: int | None = None,
        *,
        num_inference_steps: int | None = None,
        num_videos_per_prompt: int = 1,
        slow_motion: int = 1,
        trajectories: Any = None,
        generator: Generators = None,
        output_type: str = "np",
    ) -> Iterator[Any]:
        """Make frames one at a time, without end unless `num_frames` is given. A batch adds a leading axis."""
        check_options(output_type, num_frames=num_frames)
        options = (num_frames, num_inference_steps, num_videos_per_prompt, slow_motion, trajectories, generator)
        return streamed(self._steps(self._request(video, *options, in_memory=False)), output_type)

    def _request(
        self,
        video: MediaInput,
        num_frames: int | None,
        steps: int | None,
        copies: int,
        slow_motion: int,
        trajectories: Any,
        generator: Generators,
        in_memory: bool,
    ) -> _Request:
        check_options("np", num_inference_steps=steps, num_videos_per_prompt=copies or 0, slow_motion=slow_motion or 0)
        total = num_frames and num_frames * slow_motion
        # Even a stream holds a few copies of each video's frame.
        clips = read_within_limit(video, self.context_frames, copies * max(4, (total or 0) * in_memory))
        height, width = clips[0].frames.shape[1:3]
        if len(clips) * copies > _MAX_VIDEOS:
            raise ValueError(f"{len(clips) * copies:,} videos are past the limit of {_MAX_VIDEOS} at once")
        paths = None
        if isinstance(generator, Sequence) and len(generator) != len(clips) * copies:
            raise ValueError(f"{len(clips) * copies} videos need as many generators or one, got {len(generator)}")
        if self._needs_motion(trajectories is not None, "trajectories"):
            if total is None:
                raise ValueError("trajectories need num_frames, which says when they end")
            paths = [positions(item, total) for item in for_batch(trajectories, len(clips), size=(height, width))]
        return _Request(clips, paths, total, copies, steps or self.steps_for(copies), slow_motion, generator)

    def _needs_motion(self, wanted: bool, option: str) -> bool:
        if wanted and self.autoencoder.latent_kind != "velocities":
            raise ValueError(f"{option} needs a model that predicts motion, such as cvf-predict-small")
        return wanted

    def _steps(self, request: _Request, at_once: int = FRAMES_AT_ONCE, uncertainty: bool = False) -> Iterator[Step]:
        device, boxes = self.device, [picture_box(clip.frames) for clip in request.clips]
        bars = [_bars(clip.frames[-1], box, device) for clip, box in zip(request.clips, boxes)]
        decoder = self._steering(request, request.paths) if request.paths else self.autoencoder
        moments = islice(self._moments(request, boxes, device), request.total)
        while several := list(islice(moments, at_once)):
            for (scene, latent), frames in zip(several, decoder.decode([scene for scene, _ in several])):
                for videos, strips in zip(frames.clamp_(0, 1).split(request.copies), bars):
                    for rows, columns, pixels in strips:
                        videos[..., rows, columns] = pixels
                extra = {"uncertainty": self.autoencoder.uncertainty(scene)} if uncertainty else {}
                yield {"frames": frames, "latents": latent} | extra

    def _moments(self, request: _Request, boxes: list[_Box], device: torch.device) -> Iterator[tuple[Any, Tensor]]:
        """The scene of each new frame, with the latent that led to it."""
        autoencoder, slow_motion = self.autoencoder, request.slow_motion
        begun = [self._begin(clip, box, device) for clip, box in zip(request.clips, boxes)]
        memory, scene = (_batched(bundles, request.copies) for bundles in zip(*begun))
        generator = list(request.generator) if isinstance(request.generator, Sequence) else request.generator
        randn = partial(randn_tensor, generator=generator, device=device)

        futures = rollout(self.denoiser, self.scheduler, memory, request.steps, randn)
        for latent, variance in futures:
            for part in range(1, slow_motion + 1):
                yield autoencoder.move(scene, latent, variance, part / slow_motion), latent
            scene = autoencoder.move(scene, latent, variance)  # a callback may have changed `latent`

    def _begin(self, clip: Clip, box: _Box, device: torch.device) -> tuple[Memory, Any]:
        last = clip.frames[-1]
        size = self.autoencoder.working_size(*last.shape[:2])
        frames = [resize(frame, size) for frame in clip.frames]
        shot = max((index for index in range(1, len(frames)) if is_cut(frames[index - 1], frames[index])), default=0)
        # The picture's edge stands in for any bars, so that none of their black is dragged into it.
        margins = [(side.start, length - side.stop) for side, length in zip(box, last.shape)]
        last = np.pad(last[box], [*margins, (0, 0)], "edge") if np.any(margins) else last
        context, scene = self.autoencoder.encode(
            to_tensor(np.stack(frames[shot:])[None], device), to_tensor(last[None], device)
        )
        return self.denoiser.begin(context), scene

    def _steering(self, request: _Request, paths: list[np.ndarray]) -> Steering:
        images = [clip.frames[-1] for clip in request.clips]
        working = self.autoencoder.working_size(*images[0].shape[:2])
        return Steering(self.animator or default_animator(self.device), images, paths, working, request.copies)


def _batched(bundles: Sequence[Any], copies: int) -> Any:
    """Join bundles along the batch, and repeat each item `copies` times."""
    joined = map_tensors(lambda *parts: torch.cat(parts), *bundles) if len(bundles) > 1 else bundles[0]
    return map_tensors(lambda part: part.repeat_interleave(copies, 0), joined) if copies > 1 else joined


def _bars(frame: np.ndarray, box: _Box, device: torch.device) -> list[tuple[slice, slice, Tensor]]:
    """The strips of `frame` outside `box`."""
    (rows, columns), whole = box, slice(None)
    strips = [(slice(rows.start), whole), (slice(rows.stop, None), whole)]
    strips += [(whole, slice(columns.start)), (whole, slice(columns.stop, None))]
    return [(*strip, to_tensor(frame[strip], device)) for strip in strips if frame[strip].size]
