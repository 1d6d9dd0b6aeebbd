"""Find a model by a local path, a bundled name or a Hub id."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from cvf.storage.downloads import HubOptions, Repository
from cvf.storage.errors import DownloadError
from cvf.storage.files import listing
from cvf.storage.index import INDEX

BUNDLED = Path(__file__).parent.parent / "checkpoints"
_DEFAULTS = HubOptions()


@dataclass(frozen=True)
class Location:
    """A folder, here or in a repository. Nothing is downloaded until `fetch` names it."""

    name: str  # as the user knows it
    root: Path | Repository
    subfolder: PurePosixPath = field(default_factory=PurePosixPath)

    def __truediv__(self, subfolder: str) -> "Location":
        return replace(self, name=f"{self.name}/{subfolder}", subfolder=self.subfolder / subfolder)

    def names(self) -> list[str]:
        """Its files, with those of its subfolders."""
        if isinstance(self.root, Path):
            return listing(self.root / self.subfolder)
        paths = map(PurePosixPath, self.root.names)
        return [str(path.relative_to(self.subfolder)) for path in paths if path.is_relative_to(self.subfolder)]

    def fetch(self, *names: str) -> Path:
        """A local folder with those of the files `names` that exist."""
        if isinstance(self.root, Path):
            return self.root / self.subfolder
        wanted = [str(self.subfolder / name) for name in self.names() if name in names]
        if not wanted:
            raise FileNotFoundError(f"{self.name} is not a checkpoint: it has no {names[0]}")
        return self.root.fetch(wanted) / self.subfolder


def bundled_names() -> list[str]:
    return sorted(index.parent.name for index in BUNDLED.glob(f"*/{INDEX}"))


def find(name: str | os.PathLike[str], options: HubOptions = _DEFAULTS) -> Location:
    """Try a local folder, a bundled name and then the Hub."""
    path, shown = Path(name).expanduser(), os.fspath(name)
    if name in bundled_names() and not (path / INDEX).exists():
        return Location(shown, BUNDLED / path)
    if path.is_dir():
        return Location(shown, path.absolute())
    advice = f"the bundled checkpoints are {', '.join(bundled_names())}"
    hub_id = re.fullmatch(r"(\w[\w.-]*/[\w.-]+)((?:/\w[\w.-]*)*)", name) if isinstance(name, str) else None
    # `runs/typo` looks like a Hub id, but is not sent there when `runs` is a folder here.
    if not hub_id or (Path(path.parts[0]).is_dir() and options == _DEFAULTS):
        raise FileNotFoundError(f"no checkpoint folder {shown!r}; {advice}")
    repo_id, subfolder = hub_id.groups()
    try:
        return Location(shown, Repository(repo_id, options), PurePosixPath(subfolder.lstrip("/")))
    except DownloadError as error:
        raise DownloadError(f"there is no folder {shown!r}, and {error}; {advice}") from error
