"""The demo's files: a folder for each upload and each result, under a name that other visitors cannot guess."""

import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

KEEP_FOR = 3600  # seconds since a folder's last use
_Content = TypeVar("_Content")


@dataclass
class _Kept:
    content: object
    used: float


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._kept: dict[str, _Kept] = {}
        self._lock = threading.Lock()

    @contextmanager
    def new_folder(self, name: str | None = None) -> Iterator[Path]:
        """It is kept only if the block succeeds."""
        folder = self.root / (name or secrets.token_hex(16))
        folder.mkdir()
        try:
            yield folder
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def keep(self, folder: Path, content: object) -> None:
        """Remember what the finished `folder` holds."""
        with self._lock:
            self._kept[folder.name] = _Kept(content, time.monotonic())

    def find(self, name: str, kind: type[_Content]) -> _Content | None:
        """What the folder `name` holds, if that is a `kind`. Its time starts anew."""
        with self._lock:
            kept = self._kept.get(name)
            if kept is None or not isinstance(kept.content, kind):
                return None
            kept.used = time.monotonic()
            return kept.content

    def sweep(self, keep_for: float = KEEP_FOR) -> None:
        with self._lock:
            for name in [name for name, kept in self._kept.items() if time.monotonic() - kept.used >= keep_for]:
                del self._kept[name]
                shutil.rmtree(self.root / name, ignore_errors=True)

    def without_folders(self, message: str) -> str:
        """`message`, with this store's files called by their names alone."""
        return re.sub(rf"{re.escape(str(self.root))}\S*[/\\]", "", message)
