"""Errors of loading. This module imports nothing heavy, so commands can name them early."""


class DownloadError(OSError):
    """Files of a Hub repository are not in the cache and could not be downloaded."""


def one_line(error: BaseException, limit: int = 400) -> str:
    """Another library's message, to quote within ours."""
    return " ".join(str(error).split())[:limit] or type(error).__name__
