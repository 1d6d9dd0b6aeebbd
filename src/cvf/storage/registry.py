"""The classes that a checkpoint may name: cvf's own, and those that the running program has defined.

Nothing is ever imported because a checkpoint asks for it.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

Kind = Literal["autoencoder", "denoiser", "scheduler", "animator", "segmenter", "pipeline"]
_Class = TypeVar("_Class", bound=type)

# A new class of cvf's is one line here: its name, and the module that is imported when it is needed.
_BUILT_IN: dict[str, dict[str, str]] = {
    "autoencoder": {
        "KLAutoencoder": "cvf.models.frame_autoencoders",
        "MotionAutoencoder": "cvf.models.motion_autoencoder",
        "SpatialAutoencoder": "cvf.models.spatial_autoencoder",
        "VGGAutoencoder": "cvf.models.frame_autoencoders",
    },
    "denoiser": {
        "ConvDenoiser": "cvf.models.conv_denoiser",
        "LayeredDenoiser": "cvf.models.layered_denoiser",
        "TransformerDenoiser": "cvf.models.transformer_denoiser",
    },
    "scheduler": {
        "CVFScheduler": "cvf.scheduler",
    },
    "animator": {
        "HaoNetwork": "cvf.models.hao_network",
        "TrajectoryNetwork": "cvf.models.trajectory_network",
    },
    "segmenter": {
        "Segmenter": "cvf.models.segmenter",
    },
    "pipeline": {
        "TrajectoryToVideoPipeline": "cvf.pipelines.animation",
        "VideoPredictionPipeline": "cvf.pipelines.prediction",
    },
}
_registered: dict[str, list[type]] = {kind: [] for kind in _BUILT_IN}


def register(kind: Kind) -> Callable[[_Class], _Class]:
    """A class decorator that lets checkpoints hold the class as a part of this `kind`.

    A subclass of one of cvf's classes, or of a registered one, needs no registering.
    """
    if kind not in _BUILT_IN:
        raise ValueError(f'register takes a kind, as in @register("denoiser"): one of {", ".join(_BUILT_IN)}')

    def add(cls: _Class) -> _Class:
        if not (hasattr(cls, "save_pretrained") and hasattr(cls, "from_config")):
            bases = "SchedulerMixin" if kind == "scheduler" else "ModelMixin"
            raise TypeError(f"{cls.__name__} could not be saved: derive it from diffusers' {bases} and ConfigMixin")
        _registered[kind].append(cls)
        return cls

    return add


def kind_of(part: str) -> str:
    """The kind of class that a pipeline's argument `part` takes."""
    return "animator" if part == "network" else part


def is_part(argument: str) -> bool:
    return kind_of(argument) in _BUILT_IN


def part_class(part: str, class_name: str, module: str | None = None) -> Any:
    """The class called `class_name` that can be a pipeline's `part`. `module` only tells namesakes apart."""
    kind = kind_of(part)
    if not is_part(part):
        raise ValueError(f"cvf cannot load a part called {part!r}: pass it to from_pretrained as {part}=...")
    if class_name in _BUILT_IN[kind] and (module is None or module.startswith("cvf.")):
        return _built_in(kind, class_name)
    found = [cls for cls in _users_classes(kind) if cls.__name__ == class_name]
    # A class that was saved from a script's `__main__` has another module once it is imported.
    found = [cls for cls in found if cls.__module__ == module] or found
    if not found:
        raise ValueError(
            f"{class_name!r} cannot be the {part}: cvf has {', '.join(_BUILT_IN[kind])}. If the class is your own, "
            f'import it before loading, with @cvf.register("{kind}") on it. If it is a newer cvf\'s, upgrade'
        )
    return found[-1]  # the latest definition, when a notebook's cell has run twice


def _built_in(kind: str, class_name: str) -> type:
    return getattr(importlib.import_module(_BUILT_IN[kind][class_name]), class_name)


def _users_classes(kind: str) -> Iterator[type]:
    for class_name in _BUILT_IN[kind]:
        yield from _subclasses(_built_in(kind, class_name))
    for cls in _registered[kind]:
        yield cls
        yield from _subclasses(cls)


def _subclasses(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
