"""Videos decoded once, at training size, into memory-mappable files."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from huggingface_hub import cached_assets_path
from tqdm.auto import tqdm

from cvf.media import Framing
from cvf.motion import FLOW_STRIDE, is_cut, optical_flow

logger = logging.getLogger(__name__)

_FORMAT = 1  # part of every key, so raising it retires old entries


@dataclass(frozen=True)
class Source:
    """One video. `version` changes whenever its content does; videos of one `recording` never straddle a split."""

    name: str
    version: str
    frames: Callable[[], Iterable[np.ndarray]]
    recording: str = ""


@dataclass(frozen=True)
class CachedVideo:
    """A decoded video. `shots` are the frame ranges between its cuts."""

    name: str
    recording: str
    path: Path
    size: tuple[int, int]
    shots: list[tuple[int, int]]

    def frames(self) -> np.ndarray:
        """uint8 `(T, H, W, 3)`."""
        return np.memmap(self.path.with_suffix(".frames"), np.uint8, "r").reshape(-1, *self.size, 3)

    def flows(self) -> np.ndarray:
        """float16 `(T - 1, 2, 2, H/4, W/4)`: for each pair of neighbours, the forward and the backward flow."""
        shape = (-1, 2, 2, self.size[0] // FLOW_STRIDE, self.size[1] // FLOW_STRIDE)
        return np.memmap(self.path.with_suffix(".flows"), np.float16, "r").reshape(shape)


def build_cache(
    sources: Sequence[Source], framing: Framing, *, flows: bool, min_frames: int, folder: Path | None = None
) -> list[CachedVideo]:
    """Decode what is not cached yet and return the videos that have a shot of `min_frames`; name the others."""
    folder = folder or cached_assets_path("cvf", "videos")
    folder.mkdir(parents=True, exist_ok=True)
    load = partial(_load, framing=framing, flows=flows, folder=folder)
    videos = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        results = tqdm(pool.map(load, sources), "Reading videos", len(sources), disable=None, leave=False)
        for source, video in zip(sources, results):
            if isinstance(video, ValueError):
                logger.warning("Skipped %s: %s", source.name, video)
            elif (longest := max(stop - start for start, stop in video.shots)) < min_frames:
                logger.warning("Skipped %s: its longest shot has %d of %d frames", source.name, longest, min_frames)
            else:
                videos.append(video)
    report_skipped(len(sources) - len(videos), len(sources), min_frames)
    return videos


def report_skipped(skipped: int, total: int, min_frames: int) -> None:
    if skipped == total:
        raise ValueError(f"none of the {total} videos is readable and has {min_frames} frames without a cut")
    if skipped:
        logger.warning("Skipped %d of %d videos.", skipped, total)


def _load(source: Source, framing: Framing, flows: bool, folder: Path) -> CachedVideo | ValueError:
    key = json.dumps([_FORMAT, source.version, framing.size, framing.rule, framing.grey, flows])
    path = folder / hashlib.sha256(key.encode()).hexdigest()[:32]
    index = path.with_suffix(".json")
    with FileLock(path.with_suffix(".lock")):
        if not index.exists():  # written last, so an entry that was interrupted is decoded again
            try:
                shots = _decode(source, framing, flows, path)
            except (ValueError, FileNotFoundError, PermissionError) as error:
                return ValueError(error)
            path.with_suffix(".part").write_text(json.dumps(shots))
            path.with_suffix(".part").replace(index)
    shots = [(start, stop) for start, stop in json.loads(index.read_text())]
    return CachedVideo(source.name, source.recording or source.name, path, framing.size, shots)


def _decode(source: Source, framing: Framing, flows: bool, path: Path) -> list[tuple[int, int]]:
    starts, count, previous = [0], 0, None
    with path.with_suffix(".frames").open("wb") as frame_file, path.with_suffix(".flows").open("wb") as flow_file:
        for frame in map(framing.apply, source.frames()):
            frame_file.write(frame.tobytes())
            if previous is not None:
                if is_cut(previous, frame):
                    starts.append(count)
                if flows:
                    pair = [optical_flow(previous, frame), optical_flow(frame, previous)]
                    flow_file.write(np.stack(pair).astype(np.float16).tobytes())
            previous, count = frame, count + 1
    return list(zip(starts, [*starts[1:], count]))
