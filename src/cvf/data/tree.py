"""Walk a data folder. Unlike `Path.rglob`, this follows links, with which people assemble their data sets."""

import os
from collections.abc import Iterator
from pathlib import Path

from cvf.media.frame_folders import in_order


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder, once however many links lead to it, with its files in order. Hidden ones are left out."""
    visited = set()
    for current, folders, names in os.walk(root, followlinks=True):
        folder = Path(current)
        if folder.resolve() in visited:
            folders.clear()
            continue
        visited.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        yield folder, in_order(folder / name for name in names if not name.startswith("."))


def find(root: Path, pattern: str) -> list[Path]:
    """The files and folders under `root` whose path ends like `pattern`. Of two copies of a download, the first."""
    found: dict[tuple[str, ...], Path] = {}
    for folder, files in walk(root.absolute()):
        for path in (folder, *files):
            if path.match(pattern):
                found.setdefault(path.parts[-len(Path(pattern).parts) :], path)
    return sorted(found.values())
