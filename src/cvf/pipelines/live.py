"""Predict as frames arrive, to hide the delay of a camera or a network."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from cvf.media import MediaInput, read_batch
from cvf.pipelines.drawing import Drawing
from cvf.pipelines.forecasting import REACH, Predictor
from cvf.pipelines.inputs import STREAM_FRAMES
from cvf.pipelines.observation import Observer
from cvf.pipelines.results import Frame, OutputType, Tensors, streamed
from cvf.pipelines.rollout import rollout


class LivePrediction:
    """Answers each frame of one video with the best guess at the frame `ahead` of it. `pipe.live` makes one."""

    def __init__(self, predictor: Predictor, ahead: int, hedge: bool, output_type: OutputType) -> None:
        self._predictor, self._ahead, self._hedge, self._output_type = predictor, ahead, hedge, output_type
        self._observer: Observer | None = None

    def __call__(self, frame: MediaInput) -> Frame:
        picture = _one_frame(frame)
        self._observer = self._observer or self._predictor.observer(picture)
        if picture.shape[:2] != self._observer.size:
            raise ValueError(
                "this frame is {1}x{0}, but the earlier ones were {3}x{2}: "
                "call pipe.live() again for another video".format(*picture.shape[:2], *self._observer.size)
            )
        self._observer.add(picture)
        return next(streamed(self._predict(self._observer), self._output_type))

    def _predict(self, observer: Observer) -> Iterator[Tensors]:
        predictor, reach = self._predictor, min(self._ahead, REACH)
        seen = observer.observe(reach)
        context, scene = predictor.encode(seen)
        randn = partial(torch.randn, device=predictor.device)
        latents = rollout(predictor.denoiser, predictor.scheduler, predictor.denoiser.begin(context), 1, randn)
        for latent, variance in islice(latents, self._ahead):
            scene = predictor.autoencoder.move(scene, latent, variance)
        drawing = Drawing(
            seen, predictor.autoencoder, predictor.device, reach=reach, hedge=self._hedge, is_reused=False
        )
        yield {"frames": next(drawing.frames([scene], [self._ahead]))}


def _one_frame(frame: MediaInput) -> np.ndarray:
    clips = read_batch(frame, 2, frames_held=STREAM_FRAMES)
    if len(clips) > 1 or len(clips[0].frames) > 1:
        raise ValueError("a live prediction takes one frame at a time, and this is several")
    return clips[0].frames[0].copy()  # a camera's driver may write its next frame into the same memory
