"""What the two pipelines share: loading and saving."""

import inspect
import json
import os
import tempfile
import threading
from pathlib import Path
from typing import Any, ClassVar

from diffusers import DiffusionPipeline

from cvf import hub
from cvf.storage.cards import model_card
from cvf.storage.index import FORMAT_VERSION, read_index
from cvf.storage.locations import HUB_OPTIONS, locate
from cvf.storage.parts import load_part
from cvf.storage.registry import part_class

_calls = threading.local()


class CVFPipeline(DiffusionPipeline):
    """The base of `VideoPredictionPipeline` and `TrajectoryToVideoPipeline`."""

    _callback_tensor_inputs: ClassVar[list[str]] = ["frames"]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Any:
        """Load a local folder, a bundled name or a Hub id, as the class that the checkpoint names.

        Takes `dtype`, a device as `device_map`, the Hub's `revision`, `token`, `cache_dir`, `local_files_only` and
        `force_download`, and parts to use in place of the stored ones, such as `scheduler`.
        """
        options = {key: value for key in HUB_OPTIONS if (value := kwargs.pop(key, None)) is not None}
        dtype, device = kwargs.pop("dtype", kwargs.pop("torch_dtype", None)), kwargs.pop("device_map", None)
        kwargs.pop("use_safetensors", None)  # nothing else is ever read
        folder = locate(pretrained_model_name_or_path, **options)
        index = read_index(folder)
        stored = part_class("pipeline", index["_class_name"])
        if not issubclass(stored, cls) and not issubclass(cls, stored):
            raise ValueError(f"{folder} holds a {stored.__name__}, not a {cls.__name__}")
        for name, parameter in inspect.signature(stored).parameters.items():
            if name not in kwargs and isinstance(entry := index.get(name), list) and entry[-1]:
                kwargs[name] = load_part(folder, name, entry[-1], dtype)
            elif name not in kwargs and name in index and not isinstance(entry, list):
                kwargs[name] = entry
            elif name not in kwargs and parameter.default is parameter.empty:
                raise ValueError(f"{folder / 'model_index.json'} names no {name}")
        pipe = (cls if issubclass(cls, stored) else stored)(**kwargs)
        pipe.register_to_config(_name_or_path=str(folder))
        return pipe.to(device) if device else pipe

    def to_json_string(self) -> str:
        """The text of `model_index.json`: with the format's version, and without the local path it was read from."""
        index = json.loads(super().to_json_string()) | {"format_version": FORMAT_VERSION}
        return json.dumps({key: value for key, value in index.items() if key != "_name_or_path"}, indent=2) + "\n"

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], *, push_to_hub: bool = False, **kwargs: Any
    ) -> None:
        """Write safetensors, configs and, unless the folder has one, a model card. Other options go to `hub.push`."""
        folder = Path(save_directory).expanduser()
        if not kwargs.pop("safe_serialization", True):
            raise ValueError("cvf checkpoints are always safetensors")
        if kwargs and not push_to_hub:
            raise TypeError(f"save_pretrained got options that need push_to_hub=True: {', '.join(kwargs)}")
        super().save_pretrained(str(folder))
        if not (card := folder / "README.md").exists():
            origin = Path(self.name_or_path or folder, "README.md")
            card.write_bytes(origin.read_bytes() if origin.exists() else model_card(self, folder.name).encode())
        if push_to_hub:
            hub.push(folder, kwargs.pop("repo_id", folder.name), **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> str:
        """Publish this pipeline and return the commit's URL. Options go to `hub.push`."""
        with tempfile.TemporaryDirectory() as scratch:
            self.save_pretrained(folder := Path(scratch, repo_id.rpartition("/")[2]))
            return hub.push(folder, repo_id, **kwargs)

    @property
    def _interrupt(self) -> bool:
        """A callback sets this to stop early, as in diffusers. Each thread has its own."""
        return getattr(_calls, "interrupt", False)

    @_interrupt.setter
    def _interrupt(self, value: bool) -> None:
        _calls.interrupt = value
