"""`model_index.json`, which names a checkpoint's pipeline, its parts and its settings.

Each part is in the subfolder of its name, unless the optional `_sources` puts it elsewhere:
`{"bundled": NAME}` is the same part of a bundled checkpoint, and `{"repo": ID, "revision": COMMIT}` is on the Hub.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cvf.storage import migrations

INDEX = "model_index.json"


@dataclass(frozen=True)
class Part:
    module: str
    class_name: str
    source: dict[str, str] | None = None


@dataclass(frozen=True)
class Index:
    class_name: str
    version: int  # as stored
    parts: dict[str, Part]
    settings: dict[str, Any]


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} is damaged: it holds no JSON object")
    return content


def read_index(folder: Path, name: object = None) -> Index:
    """The index in `folder`, brought up to date. Errors call the checkpoint `name`."""
    name = name or folder
    if not (folder / INDEX).exists():
        raise FileNotFoundError(f"{name} is not a checkpoint: it has no {INDEX}")
    stored = read_json(folder / INDEX)
    if "format_version" not in stored or not isinstance(stored.get("_class_name"), str):
        raise ValueError(f"{name} does not hold a cvf pipeline")
    version = migrations.check_version(stored.pop("format_version"), name)
    for migration in migrations.migrations_from(version):
        migration.index(stored)
    parts, settings = {}, {}
    for key, value in stored.items():
        if key.startswith("_") or not key.isidentifier():
            continue
        match value:
            case [str(module), str(class_name)]:
                parts[key] = Part(module, class_name, stored.get("_sources", {}).get(key))
            case [None, None]:  # an optional part that is left out
                pass
            case _:
                settings[key] = value
    return Index(stored["_class_name"], version, parts, settings)


def write_index(pipe: Any, folder: Path) -> None:
    index = json.loads(pipe.to_json_string())
    index.pop("_name_or_path", None)  # a path on the saver's machine
    # From the parts themselves: diffusers' record misses an optional part that was assigned later.
    for name, part in pipe.components.items():
        cls = type(uncompiled(part))
        index[name] = [None, None] if part is None else [cls.__module__, cls.__name__]
    index["format_version"] = migrations.FORMAT_VERSION
    (folder / INDEX).write_text(json.dumps(index, indent=2) + "\n", "utf-8")


def uncompiled(part: Any) -> Any:
    return getattr(part, "_orig_mod", part)


def parts_of(model: Any) -> dict[str, Any]:
    """A pipeline's parts by subfolder. A stage-1 autoencoder is one part, in the folder itself."""
    parts = getattr(model, "components", {".": model})
    return {name: uncompiled(part) for name, part in parts.items() if part is not None}
