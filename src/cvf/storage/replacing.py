"""Replace several files of a folder, all or none."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`, so on the same disk. If the block fails, a `folder` that was new is removed."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".cvf-new-", dir=folder) as scratch:
            yield Path(scratch)
    finally:
        if is_new:
            _remove_if_empty(folder)


def replace_files(folder: Path, old: list[str], staged: Path, new: list[str]) -> None:
    """Take the files `old` out of `folder`, then move the files `new` in from `staged`, each in the order given.

    A failure or Ctrl-C puts everything back. A process that is killed leaves the old files in `.cvf-old-*`.
    """
    aside = Path(tempfile.mkdtemp(prefix=".cvf-old-", dir=folder))
    moves = [(folder / name, aside / name) for name in old] + [(staged / name, folder / name) for name in new]
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                source.parent.mkdir(exist_ok=True)
                target.replace(source)
            if target.parent not in (folder, aside):
                _remove_if_empty(target.parent)
        shutil.rmtree(aside)
        raise
    shutil.rmtree(aside)
    for name in old:
        if "/" in name:
            _remove_if_empty((folder / name).parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
