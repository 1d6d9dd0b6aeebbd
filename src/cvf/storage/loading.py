"""Assemble a pipeline. Whatever can be refused is refused before any weight is downloaded."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from cvf.storage import parts, terms
from cvf.storage.cards import CARD
from cvf.storage.downloads import HubOptions, fetch_pinned
from cvf.storage.errors import DownloadError
from cvf.storage.index import INDEX, Index, read_index
from cvf.storage.locations import BUNDLED, Location, bundled_names, find
from cvf.storage.registry import is_part, kind_of, part_class
from cvf.storage.weights import Precision

DTypes = torch.dtype | str | Mapping[str, torch.dtype | str] | None
"""One precision, `"auto"` for the stored one, or one for each part's name and for `"default"`."""


@dataclass(frozen=True)
class _Stored:
    """A part that is yet to be loaded."""

    cls: Any
    location: Location
    version: int = 1


def load_pipeline(
    requested: Any,
    location: Location,
    given: dict[str, Any],
    *,
    hub: HubOptions,
    variant: str | None,
    dtype: DTypes,
    device: str,
) -> Any:
    """Load `location` as the class `requested`, or as the subclass of it that the checkpoint names.

    `given` has arguments of the pipeline to use in place of the stored ones. A part may be given as a path or Hub id.
    """
    folder = location.fetch(INDEX, CARD, terms.LICENSE)
    index = read_index(folder, location.name)
    stored_class = requested if requested.__name__ == index.class_name else part_class("pipeline", index.class_name)
    if not issubclass(stored_class, requested) and not issubclass(requested, stored_class):
        raise ValueError(f"{location.name} holds a {stored_class.__name__}, not a {requested.__name__}")
    cls = requested if issubclass(requested, stored_class) else stored_class

    accepted = _constructor_arguments(stored_class) | _constructor_arguments(cls)
    _check_given(given, accepted, "from_pretrained")
    arguments = {name: value for name, value in index.settings.items() if name in accepted} | given
    for name, required in accepted.items():
        if required and name not in arguments and name not in index.parts:
            raise ValueError(f"{location.name}/{INDEX} names no {name}")
    if surplus := index.parts.keys() - accepted.keys():
        raise ValueError(f"{location.name} has a {min(surplus)}, which {cls.__name__} does not take")

    precisions = {name: _precision(dtype, name) for name in accepted}
    stored = _find_parts(location, index, given, hub)
    variants = _choose_variants(stored, variant, location.name)
    for name, part in stored.items():
        arguments[name] = parts.load_part(
            name,
            part.cls,
            part.location.fetch(*parts.needed_files(name, part.location, variants[name]), CARD),
            version=part.version,
            variant=variants[name],
            dtype=precisions[name],
            device=device,
        )
    pipe = cls(**arguments)
    pipe.register_to_config(_name_or_path=str(folder))
    return pipe


def share_parts(cls: Any, pipeline: Any, given: dict[str, Any]) -> Any:
    """A `cls` with the parts and settings of `pipeline`. A predictor's `animator` serves as a `network`, and back."""
    accepted = _constructor_arguments(cls)
    _check_given(given, accepted, "from_pipe")
    settings = {name: value for name, value in pipeline.config.items() if name not in pipeline.components}
    held = {kind_of(name): part for name, part in pipeline.components.items() if part is not None} | settings
    arguments = {name: held[kind_of(name)] for name in accepted if kind_of(name) in held} | given
    if missing := [name for name, required in accepted.items() if required and name not in arguments]:
        raise ValueError(
            f"the {type(pipeline).__name__} has no {' or '.join(missing)} to share: "
            f"pass {missing[0]}=..., or load a {cls.__name__} with from_pretrained"
        )
    pipe = cls(**arguments)
    pipe.register_to_config(_name_or_path=pipeline.name_or_path)
    return pipe


def _constructor_arguments(cls: Any) -> dict[str, bool]:
    """The names that a pipeline takes, and whether each is required."""
    return {
        name: parameter.default is parameter.empty
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _check_given(given: Mapping[str, Any], accepted: Mapping[str, bool], method: str) -> None:
    if unknown := given.keys() - accepted.keys():
        raise TypeError(
            f"{method} has no option {min(unknown)!r}: leave it out. "
            f"This pipeline's parts and settings are {', '.join(accepted)}"
        )


def part_location(location: Location, index: Index, name: str) -> Location:
    """Where the checkpoint at `location` keeps a part that is its own, or a bundled checkpoint's."""
    source = index.parts[name].source
    if source is None:
        return location / name
    if source.get("bundled") not in bundled_names():
        raise ValueError(f"{location.name} takes its {name} from {source}, which this cvf does not have")
    return Location(source["bundled"], BUNDLED / source["bundled"]) / name


def _find_parts(location: Location, index: Index, given: dict[str, Any], hub: HubOptions) -> dict[str, _Stored]:
    classes = {
        name: part_class(name, part.class_name, part.module) for name, part in index.parts.items() if name not in given
    }
    found = {}
    for name, value in given.items():
        if is_part(name) and isinstance(value, str | os.PathLike):
            elsewhere = find(value, replace(hub, revision=None))
            found[name] = _Stored(parts.stored_class(name, elsewhere), elsewhere)
    for name, cls in classes.items():
        source = index.parts[name].source or {}
        if name == "segmenter" and "repo" in source:
            found[name] = _Stored(cls, _download_segmenter(source, hub, location.name))
        else:
            found[name] = _Stored(cls, part_location(location, index, name), index.version)
    return found


def _download_segmenter(source: dict[str, str], hub: HubOptions, checkpoint: str) -> Location:
    try:
        folder = fetch_pinned(source["repo"], parts.SEGMENTER_FILES, replace(hub, revision=source.get("revision")))
    except DownloadError as error:
        raise DownloadError(
            f"{checkpoint} needs its segmenter, and {error}. "
            'Connect once, give a copy as segmenter="folder", or use cvf-drag-small'
        ) from error
    return Location(source["repo"], folder)


def _choose_variants(stored: dict[str, _Stored], variant: str | None, checkpoint: str) -> dict[str, str | None]:
    """As in diffusers, a part that lacks `variant` gives its plain weights, so long as some part has it."""
    available = {name: parts.variants(part.location) for name, part in stored.items()}
    named = sorted({each for variants in available.values() for each in variants if each})
    if variant and variant not in named:
        others = f"choose one of {', '.join(named)}" if named else "leave variant out, and set the precision with dtype"
        raise ValueError(f"{checkpoint} has no variant {variant!r}: {others}")
    chosen = {name: variant if variant in variants else None for name, variants in available.items()}
    for name, variants in available.items():
        if variants and chosen[name] not in variants:
            raise ValueError(f"{checkpoint} has its {name} only as a variant: pass variant={min(map(str, variants))!r}")
    return chosen


def _precision(dtype: DTypes, part: str) -> Precision:
    given = dtype.get(part, dtype.get("default")) if isinstance(dtype, Mapping) else dtype
    if given is None:
        return None
    if given == "auto":
        return "auto"
    precision = getattr(torch, given, None) if isinstance(given, str) else given
    if not isinstance(precision, torch.dtype) or not precision.is_floating_point:
        raise ValueError(f'dtype must be "auto" or a floating-point type such as torch.bfloat16, got {given!r}')
    return precision
