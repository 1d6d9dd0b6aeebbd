"""Where output may go, and how it gets there: complete or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

OUTPUT_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".gif", ".webp")


def check_target(target: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()) -> Path:
    """Refuse a video's target if it cannot be written or would lose something, before any work is done."""
    path = Path(target).expanduser()
    check_keeps_inputs(path, inputs)
    is_video = path.suffix.lower() in OUTPUT_SUFFIXES
    if path.is_dir():
        if is_video or _is_in_use(path):
            raise ValueError(f"{path} is a folder that is already in use")
    elif not is_video and (path.suffix or path.exists()):
        kinds = ", ".join(OUTPUT_SUFFIXES)
        raise ValueError(f"cannot write {path}: name a file ending in {kinds}, or a new folder for PNG frames")
    return path


def check_keeps_inputs(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse a `path` that is one of `inputs` under any name, or a file in one that is a folder."""
    path = path.resolve()
    for source in (Path(source).expanduser() for source in inputs):
        if source.exists() and path.exists() and (path.samefile(source) or path.parent.samefile(source)):
            raise ValueError(f"the output {path} would replace the input")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path`, file or folder, if the block succeeds.

    An empty folder at `path` is filled, never replaced: it may be a working directory or a mount point, and Windows
    cannot rename onto it.
    """
    path = path.expanduser().resolve()
    fill = path.is_dir()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cvf-", dir=path if fill else path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if not fill:
            scratch.replace(path)
        elif _is_in_use(path) or not scratch.is_dir():
            raise FileExistsError(f"{path} is a folder that is already in use")
        else:
            _move_contents(scratch, path)


def _is_in_use(folder: Path) -> bool:
    """Hidden files, which file managers leave in any folder that they show, do not count."""
    return any(not path.name.startswith(".") for path in folder.iterdir())


def _move_contents(source: Path, target: Path) -> None:
    moved = []
    try:
        for path in list(source.iterdir()):
            moved.append(path.rename(target / path.name))
    except BaseException:
        for path in moved:
            path.rename(source / path.name)
        raise
