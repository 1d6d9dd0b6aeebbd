"""Continue a video."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, TypedDict, Unpack, overload

from cvf.media import MediaInput, read_batch
from cvf.models.interfaces import Animator, Autoencoder, Denoiser
from cvf.models.segmenter import Segmenter
from cvf.pipelines.base import CVFPipeline
from cvf.pipelines.direction import Masks, read_directions
from cvf.pipelines.dragging import make_outliner
from cvf.pipelines.forecasting import Forecast, Generators, Predictor, Request
from cvf.pipelines.inputs import STREAM_FRAMES, check_options, float_frames, input_files, refuse_unknown
from cvf.pipelines.interpolation import interpolate
from cvf.pipelines.live import LivePrediction
from cvf.pipelines.observation import history_frames
from cvf.pipelines.output import VideoOutput, Videos
from cvf.pipelines.results import FRAMES_AT_ONCE, Callback, Frame, OutputType, collect, streamed
from cvf.pipelines.steering import default_animator
from cvf.scene import CameraMove
from cvf.scheduler import CVFScheduler
from cvf.trajectories import TrajectoriesInput

_SAMPLING_STEPS = 5
_MAX_VIDEOS = 512


class StreamOptions(TypedDict, total=False):
    """The keywords that a call and a stream share."""

    num_inference_steps: int | None
    num_videos_per_prompt: int
    slow_motion: int
    hedge: bool
    keep_speed: bool
    trajectories: TrajectoriesInput | None
    masks: Masks | None
    camera: CameraMove | None
    ease: bool
    loop: bool
    generator: Generators
    output_type: OutputType


class PredictionOptions(StreamOptions, total=False):
    """The keywords of a call, for its overloads."""

    return_uncertainty: bool
    callback_on_step_end: Callback | None
    callback_on_step_end_tensor_inputs: Sequence[str] | None


class VideoPredictionPipeline(CVFPipeline):
    """Predicts the frames that follow a video, each by one crossing of the bridge.

    ```text
    ... x x x x x | o o o o o o o o ...
        context     new frames
    ```

    Args:
        animator: Outlines what moves with a steered point. Without one, the bundled animator does.
        segmenter: Finds better outlines than the animator does alone.
        default_steps: `num_inference_steps` when the call gives none.
    """

    task = "predict"
    _optional_components: ClassVar[list[str]] = ["animator", "segmenter"]
    _callback_tensor_inputs: ClassVar[list[str]] = ["frames", "latents"]

    def __init__(
        self,
        autoencoder: Autoencoder,
        denoiser: Denoiser,
        scheduler: CVFScheduler,
        animator: Animator | None = None,
        default_steps: int = 1,
        segmenter: Segmenter | None = None,
    ) -> None:
        super().__init__()
        if autoencoder.latent_kind != denoiser.latent_kind:
            raise ValueError(
                f"mismatched parts: the autoencoder makes {autoencoder.latent_kind}, "
                f"but the denoiser reads {denoiser.latent_kind}"
            )
        self.register_modules(
            autoencoder=autoencoder, denoiser=denoiser, scheduler=scheduler, animator=animator, segmenter=segmenter
        )
        self.register_to_config(default_steps=default_steps)

    @property
    def context_frames(self) -> int:
        """How many frames the model is shown."""
        return int(self.denoiser.config.context_length + self.autoencoder.extra_frames)

    @property
    def history_frames(self) -> int:
        """How many of the input's last frames are read: enough to show the model as many, if some are repeats."""
        return history_frames(self.autoencoder, self.context_frames)

    def steps_for(self, futures: int) -> int:
        """The default `num_inference_steps`. One step is deterministic, so several futures need more."""
        return _SAMPLING_STEPS if futures > 1 and self.config.default_steps == 1 else int(self.config.default_steps)

    @overload  # type: ignore[override]
    def __call__(
        self,
        video: MediaInput,
        num_frames: int = 16,
        *,
        return_dict: Literal[True] = True,
        **options: Unpack[PredictionOptions],
    ) -> VideoOutput: ...
    @overload
    def __call__(
        self,
        video: MediaInput,
        num_frames: int = 16,
        *,
        return_dict: Literal[False],
        **options: Unpack[PredictionOptions],
    ) -> tuple[Videos]: ...
    def __call__(
        self,
        video: MediaInput,
        num_frames: int = 16,
        *,
        num_inference_steps: int | None = None,
        num_videos_per_prompt: int = 1,
        slow_motion: int = 1,
        hedge: bool = False,
        keep_speed: bool = False,
        trajectories: TrajectoriesInput | None = None,
        masks: Masks | None = None,
        camera: CameraMove | None = None,
        ease: bool = False,
        loop: bool = False,
        generator: Generators = None,
        output_type: OutputType = "np",
        return_uncertainty: bool = False,
        return_dict: bool = True,
        callback_on_step_end: Callback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] | None = None,
        **unknown: object,
    ) -> VideoOutput | tuple[Videos]:
        """Continue `video` from its end, at its own size.

        Args:
            num_inference_steps: 1 gives the best guess; more draw a sample. Several futures default to 5.
            slow_motion: Frames to draw for each predicted one.
            hedge: Soften what is uncertain, for the least squared error. Without it, things stay sharp and whole.
            keep_speed: Start at the input's last speed, for frames that are shown straight after it.
            trajectories: Paths in the pixels of the last frame, which those points then follow. With them or
                without, `masks`, `camera`, `ease` and `loop` are as for a photo.
            generator: One, or one for each video made.

        ```python
        pipe = CVFPipeline.from_pretrained("cvf-predict-small")
        pipe("clip.mp4", num_frames=16).save("future.mp4")
        ```
        """
        refuse_unknown(unknown)
        check_options(output_type, num_frames=num_frames or 0)
        if return_uncertainty:
            self._require_motion("return_uncertainty")
        request = self._read(
            video,
            num_frames,
            in_memory=True,
            num_inference_steps=num_inference_steps,
            num_videos_per_prompt=num_videos_per_prompt,
            slow_motion=slow_motion,
            hedge=hedge,
            keep_speed=keep_speed,
            trajectories=trajectories,
            masks=masks,
            camera=camera,
            ease=ease,
            loop=loop,
            generator=generator,
            output_type=output_type,
        )
        # A callback may change the latent that the next frame builds on, so then nothing is made ahead.
        made = self._begin(request).frames(1 if callback_on_step_end else FRAMES_AT_ONCE, return_uncertainty)

        total, copies = num_frames * slow_motion, range(request.copies)
        output = VideoOutput(
            **collect(self, made, total, output_type, callback_on_step_end, callback_on_step_end_tensor_inputs),
            fps=[clip.fps for clip in request.clips for _ in copies],
            paths=[each.shown_paths() for each in request.directions for _ in copies] if request.directions else None,
            inputs=input_files(video),
        )
        return output if return_dict else (output.frames,)

    def stream(  # type: ignore[override]
        self, video: MediaInput, num_frames: int | None = None, **options: Unpack[StreamOptions]
    ) -> Iterator[Frame]:
        """Make a call's frames one at a time, without end unless `num_frames` is given. A batch adds a leading axis."""
        refuse_unknown(options.keys() - StreamOptions.__optional_keys__)
        request = self._read(video, num_frames, in_memory=False, **options)
        return streamed(self._begin(request).frames(FRAMES_AT_ONCE), options.get("output_type", "np"))

    def live(self, ahead: int = 1, *, hedge: bool = False, output_type: OutputType = "np") -> LivePrediction:
        """A function that answers each frame of one video, as it arrives, with the frame `ahead` of it.

        It keeps what it has measured, and runs for ever in flat memory. A cut starts it afresh.

        ```python
        answer = pipe.live(ahead=3)
        for frame in iter_frames("clip.mp4"):
            future = answer(frame)
        ```
        """
        check_options(output_type, ahead=ahead or 0)
        return LivePrediction(self._predictor(), ahead, hedge, output_type)

    def _read(
        self,
        video: MediaInput,
        num_frames: int | None,
        *,
        in_memory: bool,
        num_inference_steps: int | None = None,
        num_videos_per_prompt: int = 1,
        slow_motion: int = 1,
        hedge: bool = False,
        keep_speed: bool = False,
        trajectories: TrajectoriesInput | None = None,
        masks: Masks | None = None,
        camera: CameraMove | None = None,
        ease: bool = False,
        loop: bool = False,
        generator: Generators = None,
        output_type: OutputType = "np",
    ) -> Request:
        copies = num_videos_per_prompt
        check_options(output_type, num_frames=num_frames, num_inference_steps=num_inference_steps)
        check_options(output_type, num_videos_per_prompt=copies or 0, slow_motion=slow_motion or 0)
        total = num_frames and num_frames * slow_motion
        held = float_frames(total, output_type) if total and in_memory else STREAM_FRAMES
        clips = read_batch(video, self.history_frames, frames_held=copies * held)
        if len(clips) * copies > _MAX_VIDEOS:
            raise ValueError(f"{len(clips) * copies:,} videos are past the limit of {_MAX_VIDEOS} at once")
        if isinstance(generator, Sequence) and len(generator) != len(clips) * copies:
            raise ValueError(f"{len(clips) * copies} videos need as many generators or one, got {len(generator)}")

        directions = None
        if trajectories is not None or camera is not None:
            self._require_motion("steering")
            if total is None:
                raise ValueError("trajectories and a camera move need num_frames, which says when they end")
            height, width = clips[0].frames.shape[1:3]
            directions = read_directions(
                trajectories,
                masks,
                camera,
                ease=ease,
                loop=loop,
                batch=len(clips),
                size=(height, width),
                num_frames=total,
            )
        elif masks is not None or ease or loop:
            raise ValueError("masks, ease and loop apply to trajectories or a camera move, and there is none")
        steps = num_inference_steps or self.steps_for(copies)
        return Request(clips, directions, total, copies, steps, slow_motion, generator, hedge, keep_speed)

    def _begin(self, request: Request) -> Forecast:
        outliner = None
        if request.directions:
            outliner = make_outliner(self.animator or default_animator(self.device), self.segmenter)
        return Forecast(request, self._predictor(), outliner)

    def _predictor(self) -> Predictor:
        return Predictor(self.autoencoder, self.denoiser, self.scheduler, self.context_frames, self.device)

    def _require_motion(self, feature: str) -> None:
        if not self.autoencoder.predicts_motion:
            raise ValueError(f"{feature} needs a model that predicts motion, such as cvf-predict-small")

    def interpolate(self, video: MediaInput, factor: int = 2, *, output_type: OutputType = "np") -> VideoOutput:
        """`video` at `factor` times its frame rate: `(T - 1) * factor + 1` frames, with the given ones unchanged."""
        return interpolate(self, video, factor, output_type)
