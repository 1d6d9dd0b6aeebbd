"""What the demo's controls do. Each job writes into a folder of its own and shares nothing but the models."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from cvf.demo.canvas import to_trajectories
from cvf.media import Clip, flow_to_rgb, read_clip, resize, to_uint8, write_video
from cvf.media.video_files import video_excerpt
from cvf.pipelines.base import CVFPipeline
from cvf.trajectories import save_trajectories

MAX_SIDE = 640


def shrink(frames: Iterable[np.ndarray], side: int = MAX_SIDE) -> np.ndarray:
    """At most `side` long, so that answers come within a second, and even, which H.264 needs."""
    return np.stack([resize(frame, _fitted(frame.shape[:2], side)) for frame in frames])


def _fitted(size: tuple[int, ...], side: int) -> tuple[int, int]:
    height, width = (max(2, 2 * round(length * min(1, side / max(size)) / 2)) for length in size)
    return height, width


class Jobs:
    def __init__(self) -> None:
        self.predictor, self.animator = map(CVFPipeline.from_pretrained, ("cvf-predict-small", "cvf-drag-small"))
        self.animator.set_progress_bar_config(disable=True)

    def read_end(self, path: str | Path) -> Clip:
        clip = read_clip(path, self.predictor.context_frames)
        return clip._replace(frames=shrink(clip.frames))

    def predict(
        self,
        folder: Path,
        video: str | None,
        moment: float,
        frames: int,
        steps: int,
        futures: int,
        seed: int,
        slow: int,
    ) -> Path:
        """One video with a panel for each future, and one for the truth if the clip goes on."""
        if not video:
            raise ValueError("upload, record or pick a video first")
        seen = video_excerpt(Path(video), self.predictor.context_frames, moment, later=frames)
        side = MAX_SIDE if futures == 1 else MAX_SIDE * 3 // 4
        context, truth = np.split(shrink(seen.frames + seen.later, side), [len(seen.frames)])
        stream = self.predictor.stream(
            context,
            frames,
            num_inference_steps=steps if futures == 1 or steps > 1 else None,
            num_videos_per_prompt=futures,
            slow_motion=slow,
            generator=[torch.Generator().manual_seed(int(seed or 0) + index) for index in range(futures)],
            output_type="pt",
        )
        labels = ["prediction"] if futures == 1 else [f"future {index + 1}" for index in range(futures)]

        def panels() -> Iterator[dict[str, np.ndarray]]:
            for frame in context.repeat(slow, 0):
                yield {f"{label}: context": frame for label in labels + ["what happened"] * bool(len(truth))}
            for index, made in enumerate(stream):
                shown = dict(zip(labels, to_uint8(made).reshape(-1, *context.shape[1:])))
                if len(truth):
                    ended = index // slow >= len(truth)
                    shown["the clip has ended" if ended else "what happened"] = truth[-1 if ended else index // slow]
                yield shown

        return write_video(map(_mosaic, panels()), folder / "prediction.mp4", seen.fps)

    def animate(self, folder: Path, photo: Clip, drawn: Any, frames: int, layers: bool) -> tuple[Path, Path]:
        image = photo.frames[-1]
        trajectories = to_trajectories(drawn, image)
        if layers:
            out: Any = self.animator(image, trajectories, frames, return_layers=True, output_type="pt")
            views = {"video": to_uint8(out.frames[0]), "flow": flow_to_rgb(out.flow[0].movedim(1, -1).numpy())}
            views |= {"mask": to_uint8(out.mask[0].expand(-1, 3, -1, -1)), "painted": to_uint8(out.hallucination[0])}
            video: Iterable[np.ndarray] = (_mosaic(dict(zip(views, row))) for row in zip(*views.values()))
        else:
            video = map(to_uint8, self.animator.stream(image, trajectories, frames, output_type="pt"))
        return _write(folder, video, None, trajectories, image)

    def steer(self, folder: Path, clip: Clip, drawn: Any, frames: int) -> tuple[Path, Path]:
        trajectories = to_trajectories(drawn, clip.frames[-1])
        stream = self.predictor.stream(clip.frames, frames, trajectories=trajectories, output_type="pt")
        return _write(folder, [*clip.frames, *map(to_uint8, stream)], clip.fps, trajectories, clip.frames[-1])


def _write(
    folder: Path, video: Iterable[np.ndarray], fps: Fraction | None, trajectories: list[np.ndarray], image: np.ndarray
) -> tuple[Path, Path]:
    save_trajectories(trajectories, folder / "trajectories.json", (image.shape[1], image.shape[0]))
    return write_video(video, folder / "video.mp4", fps), folder / "trajectories.json"


def _mosaic(panels: dict[str, np.ndarray]) -> np.ndarray:
    """Labelled panels, side by side and then in rows."""
    tiles = [np.pad(frame, ((28, 0), (2, 2), (0, 0))) for frame in panels.values()]
    for tile, label in zip(tiles, panels):
        cv2.putText(tile, label, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (255, 255, 255), 1, cv2.LINE_AA)
    columns = math.ceil(math.sqrt(len(tiles)))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
