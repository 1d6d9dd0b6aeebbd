"""What the two pipelines share: diffusers' ways to load, save and publish."""

import os
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, Self, TypedDict, Unpack, overload

import torch
from diffusers import DiffusionPipeline

from cvf import hub
from cvf.storage.downloads import HubOptions
from cvf.storage.loading import DTypes, load_pipeline, share_parts
from cvf.storage.locations import find
from cvf.storage.saving import save_model

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cvf.pipelines.animation import TrajectoryToVideoPipeline
    from cvf.pipelines.output import VideoOutput
    from cvf.pipelines.prediction import VideoPredictionPipeline

_calls = threading.local()


class LoadOptions(TypedDict, total=False):
    """The keywords of `from_pretrained`, for its overloads."""

    dtype: DTypes
    torch_dtype: DTypes
    device_map: str | int | torch.device | None
    variant: str | None
    subfolder: str | None
    revision: str | None
    token: str | bool | None
    cache_dir: str | Path | None
    local_files_only: bool
    force_download: bool
    low_cpu_mem_usage: bool
    use_safetensors: bool | None
    trust_remote_code: bool
    autoencoder: object
    denoiser: object
    scheduler: object
    animator: object
    network: object
    segmenter: object
    default_steps: int


class CVFPipeline(DiffusionPipeline):
    """The base of `VideoPredictionPipeline` and `TrajectoryToVideoPipeline`."""

    task: ClassVar[Literal["predict", "animate"]]  # what its model card shows
    _callback_tensor_inputs: ClassVar[list[str]] = ["frames"]

    if TYPE_CHECKING:  # what is known of a checkpoint whose class only its files tell

        def __call__(self, *args: Any, **kwargs: Any) -> VideoOutput: ...
        def stream(self, *args: Any, **kwargs: Any) -> Iterator[Any]: ...

    @overload
    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: Literal["cvf-predict-small", "cvf-digits-small"],
        **options: Unpack[LoadOptions],
    ) -> "VideoPredictionPipeline": ...
    @overload
    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: Literal["cvf-drag-small", "cvf-drag-base"], **options: Unpack[LoadOptions]
    ) -> "TrajectoryToVideoPipeline": ...
    @overload
    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], **options: Unpack[LoadOptions]
    ) -> Self: ...
    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        dtype: DTypes = None,
        torch_dtype: DTypes = None,
        device_map: str | int | torch.device | None = None,
        variant: str | None = None,
        subfolder: str | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        low_cpu_mem_usage: bool = True,
        use_safetensors: bool | None = True,
        trust_remote_code: bool = False,
        **parts: Any,
    ) -> "CVFPipeline":
        """Load a local folder, a bundled name or a Hub id, as the class that the checkpoint names.

        Args:
            dtype: A precision, `"auto"` for the stored one, or a dict by part. `torch_dtype` is its older name.
            device_map: One device, or `"auto"` for the accelerator if there is one.
            low_cpu_mem_usage: Has no effect: no weights are made before the stored ones are read.
            use_safetensors: Has no effect: nothing else is read.
            trust_remote_code: Has no effect: a checkpoint's code never runs. See `cvf.register`.
            parts: Parts and settings in place of the stored ones. A part is an object, a folder or a Hub id.

        Raises:
            DownloadError: Something is neither in the cache nor to be had from the Hub.
        """
        options = HubOptions(revision, token, cache_dir, bool(local_files_only), bool(force_download))
        device = _one_device(device_map)
        location = find(pretrained_model_name_or_path, options)
        pipe = load_pipeline(
            cls,
            location / subfolder if subfolder else location,
            parts,
            hub=options,
            variant=variant,
            dtype=dtype or torch_dtype,
            device=device.type if device else "cpu",
        )
        return pipe.to(device) if device else pipe

    @classmethod
    def from_pipe(
        cls,
        pipeline: "CVFPipeline",
        *,
        dtype: torch.dtype | None = None,
        torch_dtype: torch.dtype | None = None,
        **parts: Any,
    ) -> Self:
        """A pipeline that shares the parts of `pipeline`, but for those in `parts`. A `dtype` casts them for both."""
        pipe = share_parts(type(pipeline) if cls is CVFPipeline else cls, pipeline, parts)
        dtype = dtype or torch_dtype
        return pipe.to(dtype) if dtype else pipe

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        *,
        safe_serialization: bool = True,
        variant: str | None = None,
        max_shard_size: int | str | None = None,
        push_to_hub: bool = False,
        repo_id: str | None = None,
        private: bool | None = None,
        token: str | bool | None = None,
        commit_message: str | None = None,
        create_pr: bool = False,
        revision: str | None = None,
    ) -> None:
        """Write safetensors, configs and a card in place of the folder's model, all or nothing. Other files stay.

        With `push_to_hub`, the folder is then published as `repo_id`, by default its own name.
        """
        _require_safetensors(safe_serialization)
        if not push_to_hub and any((repo_id, private, commit_message, create_pr, revision)):
            raise TypeError("repo_id, private, commit_message, create_pr and revision need push_to_hub=True")
        save_model(self, save_directory, name=repo_id, variant=variant, max_shard_size=max_shard_size)
        if push_to_hub:
            hub.push(
                save_directory,
                repo_id or Path(save_directory).expanduser().resolve().name,
                private=private,
                token=token,
                commit_message=commit_message,
                create_pr=create_pr,
                revision=revision,
            )

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | bool | None = None,
        commit_message: str | None = None,
        create_pr: bool = False,
        revision: str | None = None,
        safe_serialization: bool = True,
        variant: str | None = None,
        max_shard_size: int | str | None = None,
    ) -> str:
        """Publish this pipeline in place of the repository's model, and return the commit's URL.

        A new repository is private unless `private` is False. `private=True` refuses one that is public.
        """
        _require_safetensors(safe_serialization)
        with tempfile.TemporaryDirectory() as folder:
            save_model(self, folder, name=repo_id, variant=variant, max_shard_size=max_shard_size)
            return hub.push(
                folder,
                repo_id,
                private=private,
                token=token,
                commit_message=commit_message,
                create_pr=create_pr,
                revision=revision,
            )

    def _refuse_offloading(self, *args: Any, **kwargs: Any) -> NoReturn:
        # Its hooks wrap only `forward`, and every frame calls each part's other methods too.
        raise NotImplementedError(
            'cvf does not offload: use pipe.to("cuda"), and pipe.stream to keep few frames in memory'
        )

    enable_model_cpu_offload = enable_sequential_cpu_offload = enable_group_offload = _refuse_offloading

    @property
    def _interrupt(self) -> bool:
        """A callback sets this to stop early, as in diffusers. Each thread has its own."""
        return getattr(_calls, "interrupt", False)

    @_interrupt.setter
    def _interrupt(self, value: bool) -> None:
        _calls.interrupt = value


def _one_device(device_map: str | int | torch.device | None) -> torch.device | None:
    if device_map is None:
        return None
    if device_map in ("auto", "balanced"):
        return torch.accelerator.current_accelerator(check_available=True)
    try:
        return torch.device(device_map)
    except (TypeError, RuntimeError):
        raise ValueError(f'device_map must be one device, such as "cuda", or "auto"; got {device_map!r}') from None


def _require_safetensors(safe_serialization: bool) -> None:
    if not safe_serialization:
        raise ValueError("cvf checkpoints are always safetensors: leave safe_serialization out")
