"""Videos decoded once, at training size, into memory-mappable files."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from huggingface_hub import cached_assets_path
from tqdm.auto import tqdm

from cvf.data.skipped import Skipped
from cvf.media import Framing, Size
from cvf.motion import FLOW_STRIDE, is_cut, optical_flow

_FORMAT = 2  # part of every key, so raising it retires old entries
_LOCK_WAIT = 0.2  # seconds between looks at whether to stop, while another process decodes the same video


@dataclass(frozen=True)
class Source:
    """One video. `version` changes whenever its content does; videos of one `recording` never straddle a split.

    `uncached` stands in for the cache, for a video that is made faster than it could be read.
    """

    name: str
    version: str
    frames: Callable[[], Iterable[np.ndarray]]
    recording: str = ""
    uncached: "Callable[[Framing], CachedVideo] | None" = None


@dataclass(frozen=True)
class CachedVideo:
    """A decoded video.

    Args:
        shots: The frame ranges between its cuts.
        digest: SHA-256 of the cached frames. It follows their content, and not a file's place or date.
    """

    name: str
    recording: str
    path: Path
    size: Size
    shots: list[tuple[int, int]]
    digest: str

    def frames(self) -> np.ndarray:
        """uint8 `(T, H, W, 3)`."""
        return self._map(".frames", np.uint8, (self._count, *self.size, 3))

    def flows(self) -> np.ndarray:
        """float16 `(T - 1, 2, 2, H/4, W/4)`: for each pair of neighbours, the forward and the backward flow."""
        height, width = self.size
        return self._map(".flows", np.float16, (self._count - 1, 2, 2, height // FLOW_STRIDE, width // FLOW_STRIDE))

    @property
    def longest_shot(self) -> int:
        return max(stop - start for start, stop in self.shots)

    @property
    def _count(self) -> int:
        return max(stop for _, stop in self.shots)

    def _map(self, suffix: str, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
        try:
            return np.memmap(self.path.with_suffix(suffix), dtype, "r", shape=shape)
        except (FileNotFoundError, ValueError) as error:
            raise FileNotFoundError(
                f"the cache of {self.name} in {self.path.parent} was deleted while in use: "
                "start or resume again, which rebuilds it"
            ) from error


def build_cache(
    sources: Sequence[Source],
    framing: Framing,
    *,
    flows: bool,
    min_frames: int,
    folder: Path | None = None,
    option: str | None = None,
) -> list[CachedVideo]:
    """Decode what is not cached yet and return the videos that have a shot of `min_frames`.

    The others are summed up in one message, which names `option` as the way to ask for fewer frames.
    """
    return decode_videos(sources, framing, flows=flows, folder=folder).long_enough(min_frames, option)


@dataclass(frozen=True)
class Decoded:
    videos: list[CachedVideo]
    unreadable: dict[str, str]  # by name, the cause

    def long_enough(self, min_frames: int, option: str | None) -> list[CachedVideo]:
        """The videos that have a shot of `min_frames`, after one message about all the others."""
        short = {video.name: video.longest_shot for video in self.videos if video.longest_shot < min_frames}
        Skipped(min_frames, option, short, self.unreadable).report(len(self.videos) + len(self.unreadable))
        return [video for video in self.videos if video.longest_shot >= min_frames]


def decode_videos(sources: Sequence[Source], framing: Framing, *, flows: bool, folder: Path | None = None) -> Decoded:
    """Decode what is not cached yet."""
    cache = _Cache(Path(folder or cached_assets_path("cvf", "videos")).expanduser(), framing, flows)
    videos = [source.uncached(framing) for source in sources if source.uncached]
    stored, unreadable = [source for source in sources if not source.uncached], {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        pending = [pool.submit(cache.load, source) for source in stored]
        for source, result in zip(stored, tqdm(pending, "Reading videos", disable=None, leave=False)):
            try:
                videos.append(result.result())
            except ValueError as error:
                unreadable[source.name] = str(error)
    finally:  # an interrupt reaches only this thread
        cache.stopping.set()
        pool.shutdown(cancel_futures=True)
    return Decoded(videos, unreadable)


class _Cache:
    """An entry is a video's frames, its flows, and an index that is written last and records their lengths."""

    def __init__(self, folder: Path, framing: Framing, flows: bool) -> None:
        self.folder, self.framing, self.flows = folder, framing, flows
        self.stopping = threading.Event()

    def load(self, source: Source) -> CachedVideo:
        """Raises ValueError if the source is at fault, and OSError if the cache is."""
        key = json.dumps([_FORMAT, source.version, self.framing.size, self.framing.rule, self.framing.grey, self.flows])
        path = self.folder / hashlib.sha256(key.encode()).hexdigest()[:32]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._locked(path):
                if not _is_complete(path):
                    self._store(source, path)
                index = json.loads(path.with_suffix(".json").read_bytes())
        except OSError as error:
            raise OSError(
                f"cannot write the video cache in {self.folder} ({error.strerror or error}): make room there, or "
                "move it with --cache_dir when training and HF_ASSETS_CACHE otherwise"
            ) from error
        shots = [(start, stop) for start, stop in index["shots"]]
        recording = source.recording or source.name
        return CachedVideo(source.name, recording, path, self.framing.size, shots, index["digest"])

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        lock = FileLock(path.with_suffix(".lock"))
        while not lock.is_locked:
            self._check_stopping()
            with suppress(Timeout):
                lock.acquire(_LOCK_WAIT)
        try:
            yield
        finally:
            lock.release()

    def _check_stopping(self) -> None:
        if self.stopping.is_set():
            raise CancelledError

    def _store(self, source: Source, path: Path) -> None:
        _remove(path)  # and not overwrite, since another process may have what is left of it mapped
        try:
            shots, digest = self._decode(source, path)
            index = {"shots": shots, "digest": digest, "bytes": _lengths(path)}
            path.with_suffix(".json").write_text(json.dumps(index))
        except BaseException:
            _remove(path)
            raise

    def _decode(self, source: Source, path: Path) -> tuple[list[tuple[int, int]], str]:
        starts, count, previous, digest = [0], 0, None, hashlib.sha256()
        with path.with_suffix(".frames").open("wb") as frame_file, path.with_suffix(".flows").open("wb") as flow_file:
            for frame in map(self.framing.apply, _read(source)):
                self._check_stopping()
                content = frame.tobytes()
                frame_file.write(content)
                digest.update(content)
                if previous is not None:
                    if is_cut(previous, frame):
                        starts.append(count)
                    if self.flows:
                        pair = [optical_flow(previous, frame), optical_flow(frame, previous)]
                        flow_file.write(np.stack(pair).astype(np.float16).tobytes())
                previous, count = frame, count + 1
        return list(zip(starts, [*starts[1:], count])), digest.hexdigest()


def _read(source: Source) -> Iterator[np.ndarray]:
    try:
        yield from source.frames()
    except OSError as error:
        raise ValueError(error) from error


def _lengths(path: Path) -> list[int]:
    return [path.with_suffix(suffix).stat().st_size for suffix in (".frames", ".flows")]


def _is_complete(path: Path) -> bool:
    try:
        return bool(json.loads(path.with_suffix(".json").read_bytes())["bytes"] == _lengths(path))
    except (FileNotFoundError, ValueError):
        return False


def _remove(path: Path) -> None:
    for suffix in (".json", ".frames", ".flows"):
        path.with_suffix(suffix).unlink(missing_ok=True)
