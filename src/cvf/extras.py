"""Import optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error.name} is missing. Install the "{extra}" extra: run `pip install ".[{extra}]"` in a clone of cvf',
            name=error.name,
        ) from error
