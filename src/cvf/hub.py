"""Model cards, and publishing to the Hugging Face Hub."""

import os
from pathlib import Path

from huggingface_hub import HfApi

from cvf.storage.index import read_index
from cvf.storage.locations import CHECKPOINT_FILES


def push(
    folder: str | os.PathLike[str],
    repo_id: str,
    *,
    private: bool | None = None,
    token: str | None = None,
    commit_message: str | None = None,
    create_pr: bool = False,
    revision: str | None = None,
) -> str:
    """Publish a checkpoint's weights, configs and card, and nothing else that its folder holds. Returns the URL."""
    folder = Path(folder)
    if (folder / "config.json").exists() and not (folder / "model_index.json").exists():  # a stage-1 autoencoder
        files = ["README.md", "config.json", "diffusion_pytorch_model.safetensors"]
    else:
        parts = [name for name, entry in read_index(folder).items() if isinstance(entry, list) and name.isidentifier()]
        files = sorted({pattern.replace("*/", f"{part}/") for pattern in CHECKPOINT_FILES for part in parts})
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    commit = api.upload_folder(
        repo_id=repo_id,
        folder_path=folder,
        allow_patterns=files,
        commit_message=commit_message or "Upload a cvf checkpoint",
        create_pr=create_pr,
        revision=revision,
    )
    return commit.commit_url
