"""Fetch chosen files of a Hub repository, or find them in the cache."""

import glob
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HTTPError

from cvf.storage.errors import DownloadError, one_line

# The Hub's client waits for ever on a network that drops packets, and retries for long on one that refuses them.
# So one request with this limit, in seconds, decides whether the Hub is there.
_TIMEOUT = 5


@dataclass(frozen=True)
class HubOptions:
    revision: str | None = None
    token: str | bool | None = None
    cache_dir: str | Path | None = None
    local_files_only: bool = False
    force_download: bool = False


class Repository:
    """One commit of a model on the Hub, or what the cache has of it when the Hub is out of reach."""

    def __init__(self, repo_id: str, options: HubOptions) -> None:
        self.repo_id = repo_id
        self.options = options
        self._revision = options.revision
        self._offline_reason: str | None = None
        try:
            self.names = self._list_files()
        except (OSError, HTTPError) as error:
            self._offline_reason = one_line(error)
            if options.force_download or not (cached := self._cached_snapshot()):
                raise self._error(self._offline_reason) from error
            self._cached = cached
            self.names = [path.relative_to(cached).as_posix() for path in cached.rglob("*") if path.is_file()]

    def fetch(self, names: list[str]) -> Path:
        """The repository's folder in the cache, which then has the files `names`."""
        if self._offline_reason is not None:
            if missing := sorted(set(names) - set(self.names)):
                raise self._error(f"{missing[0]} is not in the cache; {self._offline_reason}")
            return self._cached
        try:
            folder = snapshot_download(
                self.repo_id,
                revision=self._revision,
                allow_patterns=[glob.escape(name) for name in names],
                token=self.options.token,
                cache_dir=self.options.cache_dir,
                force_download=self.options.force_download,
            )
        except (OSError, HTTPError) as error:
            raise self._error(one_line(error)) from error
        self._revision = Path(folder).name  # the commit, so that a push meanwhile cannot mix two models
        return Path(folder)

    def _list_files(self) -> list[str]:
        if self.options.local_files_only:
            raise ConnectionError("local_files_only is set")
        info = HfApi(token=self.options.token).model_info(self.repo_id, revision=self._revision, timeout=_TIMEOUT)
        return [file.rfilename for file in info.siblings or []]

    def _cached_snapshot(self) -> Path | None:
        try:
            folder = snapshot_download(
                self.repo_id,
                revision=self._revision,
                allow_patterns=[],
                cache_dir=self.options.cache_dir,
                local_files_only=True,
            )
        except FileNotFoundError:
            return None
        return Path(folder)

    def _error(self, reason: str) -> DownloadError:
        return DownloadError(f"{self.repo_id} did not download from the Hub ({reason})")


def fetch_pinned(repo_id: str, names: list[str], options: HubOptions) -> Path:
    """The folder with the files `names` of a fixed commit. Once they are cached, the network is not touched."""
    cached = [try_to_load_from_cache(repo_id, name, options.cache_dir, options.revision) for name in names]
    if all(isinstance(path, str) for path in cached) and not options.force_download:
        return Path(str(cached[0])).parent
    return Repository(repo_id, options).fetch(names)
