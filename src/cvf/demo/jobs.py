"""What the demo's tabs do. Each job writes into a folder of its own and shares nothing but the models."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
import torch
from PIL import Image

from cvf.data.moving_mnist import bounce
from cvf.demo import forms
from cvf.demo.digits import drawn_digits
from cvf.demo.marks import RememberingOutliner, outline_overlay, to_masks, to_trajectories
from cvf.demo.results import VIDEO, Caption, Panel, Result, real_then, write_mosaic
from cvf.demo.sources import MAX_SIDE, Source
from cvf.editing.extending import extend_video
from cvf.editing.retiming import interpolate_video
from cvf.media import Size, flow_to_rgb, iter_frames, resize, write_video
from cvf.media.writing import DEFAULT_FPS
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.direction import DirectionOptions
from cvf.pipelines.dragging import make_outliner
from cvf.pipelines.prediction import VideoPredictionPipeline
from cvf.scene import CameraMove
from cvf.scene.outlines import sketch_size
from cvf.trajectories import save_trajectories

_OUTLINES, _TRAJECTORIES, _PREVIEW = "outlines.png", "trajectories.json", "preview.mp4"
_PAN = 0.12  # of the picture's width
_EDIT_FRAMES, _EDIT_PIXELS = 1800, 900 * 1920 * 1080  # in all: a minute at 30 fps, and half a minute in full HD
_DIGIT_FUTURES, _DIGIT_FPS, _DIGIT_SIZE = 4, Fraction(8), (256, 256)


class Jobs:
    def __init__(self, animator: TrajectoryToVideoPipeline) -> None:
        animator.set_progress_bar_config(disable=True)
        outliner = make_outliner(animator.network, animator.segmenter)
        self.animator, self.outliner = animator, outliner and RememberingOutliner(outliner)
        self.predictor = VideoPredictionPipeline.from_pretrained("cvf-predict-small")
        self.predictor.segmenter = animator.segmenter
        self.digits_model = VideoPredictionPipeline.from_pretrained("cvf-digits-small")

    @torch.inference_mode()
    def prepare_drags(self, source: Source, marks: Sequence[forms.Mark] = ()) -> None:
        """Work ahead: encode a new picture, or find the outlines of `marks` while the last is still being drawn."""
        picture = source.picture()
        if marks:
            to_masks(picture, marks, self.outliner, pins_hold=False)
        elif self.animator.segmenter:
            self.animator.segmenter.encode(resize(picture, sketch_size(picture.shape[:2])))

    def animate(self, folder: Path, form: forms.Animate, source: Source) -> Result:
        photo = source.picture()
        if not (direction := self._direct(folder, form, photo, pins_hold=False)):
            raise ValueError("Drag on the photo, or choose a camera move")
        if not form.layers:
            frames = self.animator.stream(photo, num_frames=form.frames, output_type="uint8", **direction)
            write_video(_arrays(frames), folder / VIDEO)
            return _dragged([], 1, direction)

        out: Any = self.animator(photo, num_frames=form.frames, return_layers=True, output_type="uint8", **direction)
        views = {"Video": out.frames[0], "Flow": flow_to_rgb(out.flow[0])}
        views |= {"Mask": (255 * out.mask[0]).astype(np.uint8), "Painted": out.hallucination[0]}
        panels = [[Caption(name)] for name in views]
        return _dragged(panels, write_mosaic(folder, zip(*views.values()), panels, DEFAULT_FPS), direction)

    def steer(self, folder: Path, form: forms.Steer, source: Source) -> Result:
        """The end of the clip, and then its future: as predicted if nothing is drawn."""
        seen = source.moment().seen
        direction = self._direct(folder, form, seen[-1], pins_hold=True)
        options: Any = direction or {}
        made = self.predictor.stream(seen, form.frames, output_type="uint8", **options)
        write_video(chain(seen, _arrays(made)), folder / VIDEO, source.fps)
        panels = [real_then("Steered" if direction else "Predicted", len(seen) / source.fps)]
        return _dragged(panels, 1, direction) if direction else Result(panels)

    def _direct(
        self, folder: Path, form: forms.Animate | forms.Steer, picture: np.ndarray, *, pins_hold: bool
    ) -> DirectionOptions | None:
        """A pipeline's arguments, if `form` asks for any motion. The paths and outlines are saved in `folder`."""
        size = (picture.shape[0], picture.shape[1])
        trajectories, camera = to_trajectories(form.marks, size), _camera_move(form.camera, size)
        if not trajectories and not camera:
            return None
        masks = to_masks(picture, form.marks, self.outliner, pins_hold=pins_hold)
        if trajectories:
            save_trajectories(trajectories, folder / _TRAJECTORIES, size[::-1])
            Image.fromarray(outline_overlay(masks, size)).save(folder / _OUTLINES, compress_level=1)
        return DirectionOptions(trajectories=trajectories, masks=masks, camera=camera, ease=form.ease, loop=form.loop)

    def predict(self, folder: Path, form: forms.Predict, source: Source) -> Result:
        """A panel for each future, and one for the truth if the clip goes on."""
        moment, slow = source.moment(form.moment, later=form.frames), form.slow_motion
        made = self.predictor.stream(
            moment.seen,
            form.frames,
            num_inference_steps=form.steps if form.futures == 1 or form.steps > 1 else None,
            num_videos_per_prompt=form.futures,
            slow_motion=slow,
            generator=torch.Generator().manual_seed(form.seed),
            output_type="uint8",
        )
        seam = float(len(moment.seen) * slow / source.fps)
        names = ["Predicted"] if form.futures == 1 else [f"Future {index + 1}" for index in range(form.futures)]
        panels = [real_then(name, seam) for name in names]
        if moment.later:
            end = float((len(moment.seen) + len(moment.later)) * slow / source.fps)
            ended = [Caption("Clip ended", end)] if len(moment.later) < form.frames else []
            panels.append([Caption("Real"), Caption("What happened", seam), *ended])

        def rows() -> Iterator[list[np.ndarray]]:
            for frame in moment.seen:
                yield from [[frame] * len(panels)] * slow
            for index, futures in enumerate(_arrays(made)):
                truth = moment.later[: index // slow + 1][-1:]
                yield [*futures.reshape(-1, *moment.seen.shape[1:]), *truth]

        note = "One frame shows no motion, so its prediction is a still. Animate can move it."
        return Result(panels, write_mosaic(folder, rows(), panels, source.fps), note if len(moment.seen) == 1 else "")

    def edit(self, folder: Path, form: forms.Edit, source: Source) -> Result:
        """The whole clip at its own size, with its sound."""
        height, width = source.size
        if source.num_frames > (most := min(_EDIT_FRAMES, _EDIT_PIXELS // (height * width))):
            raise ValueError(
                f"The demo edits up to {most:,} frames of {width}x{height}, and this clip has {source.num_frames:,}. "
                "cvf extend and cvf interpolate take any length"
            )
        target, added = folder / VIDEO, max(1, round(form.seconds * source.fps))
        if form.edit == "extend":
            extend_video(self.predictor, source.path, target, num_frames=added, progress=False)
        elif form.edit == "smooth":
            interpolate_video(source.path, target, factor=form.factor, progress=False)
        else:
            interpolate_video(source.path, target, slow_motion=form.factor, progress=False)

        with av.open(target) as written:
            has_sound, stream = bool(written.streams.audio), written.streams.video[0]
            codec, rate = stream.codec_context.name, stream.average_rate
            end = ((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0)
        panel = {
            "extend": real_then("Predicted", end - added / source.fps),
            "smooth": [Caption(f"{float(source.fps * form.factor):.4g} fps, from {float(source.fps):.4g}")],
            "slow": [Caption(f"{form.factor} times as slow")],
        }[form.edit]
        if codec == "h264":
            return Result([panel], note="Unmute it to hear its sound." if has_sound else "This clip has no sound.")
        write_video(iter_frames(target), folder / _PREVIEW, rate, size=MAX_SIDE)
        note = "Not every browser plays 10-bit video, so this is a silent preview. The download keeps all."
        return Result([panel], note=note, video=_PREVIEW)

    def digits(self, folder: Path, form: forms.Digits, source: None = None) -> Result:
        """Samples of how two bouncing digits go on, all of them laid over one another, and the truth."""
        context = self.digits_model.context_frames
        sequence = bounce(drawn_digits(form.marks), np.random.default_rng(form.seed), context + form.frames)
        seen, truth = np.split(sequence[..., None].repeat(3, -1), [context])
        made = self.digits_model.stream(
            seen,
            form.frames,
            num_inference_steps=form.steps,
            num_videos_per_prompt=_DIGIT_FUTURES,
            generator=torch.Generator().manual_seed(form.seed),
            output_type="uint8",
        )
        seam = float(context / _DIGIT_FPS)
        panels = [real_then(f"Sample {index + 1}", seam) for index in range(_DIGIT_FUTURES)]
        panels += [real_then("All samples", seam), [Caption("Real"), Caption("The truth", seam)]]
        rows = [[frame] * len(panels) for frame in seen]
        rows += [[*futures, futures.max(0), frame] for futures, frame in zip(_arrays(made), truth)]
        enlarged = ([resize(picture, _DIGIT_SIZE) for picture in row] for row in rows)
        note = "These bounces have one true future, so the samples differ only slightly."
        if form.steps == 1:
            note = "One step adds no noise, so every sample is the same best guess."
        return Result(panels, write_mosaic(folder, enlarged, panels, _DIGIT_FPS), note)


def _arrays(stream: Iterator[Any]) -> Iterator[np.ndarray]:
    return cast("Iterator[np.ndarray]", stream)


def _dragged(panels: Sequence[Panel], columns: int, direction: DirectionOptions) -> Result:
    if not direction["trajectories"]:
        return Result(panels, columns)
    has_object = any(mask is not None for mask in cast("list[np.ndarray | None]", direction["masks"]))
    note = "" if has_object else "No clear object is held, so the picture bends. More paints one."
    return Result(panels, columns, note, outlines=_OUTLINES, trajectories=_TRAJECTORIES)


def _camera_move(name: forms.CameraName, size: Size) -> CameraMove | None:
    """A pan or a roll also zooms in, so that little comes into view that has to be made up."""
    moves: dict[forms.CameraName, CameraMove] = {
        "zoom in": {"zoom": 1.3},
        "zoom out": {"zoom": 0.85},
        "pan left": {"pan": (-_PAN * size[1], 0), "zoom": 1.25},
        "pan right": {"pan": (_PAN * size[1], 0), "zoom": 1.25},
        "roll": {"roll": 8, "zoom": 1.25},
    }
    return moves.get(name)
