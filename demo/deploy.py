"""Publish the demo as a CPU Space: python demo/deploy.py user/name"""

import argparse
import shutil
import tempfile
from importlib.metadata import requires
from pathlib import Path

from huggingface_hub import HfApi

import cvf


def stage(folder: Path) -> None:
    """A Space installs its requirements before it has its files, so the package goes beside `app.py` as source."""
    here = Path(__file__).parent
    for file in (here / "app.py", here / "README.md", here.parent / "LICENSE", here.parent / "NOTICE"):
        shutil.copy(file, folder)
    shutil.copytree(Path(cvf.__file__).parent, folder / "cvf", ignore=shutil.ignore_patterns("__pycache__"))
    needs = [line for line in requires("continuous-video-flow") if "extra ==" not in line]
    (folder / "requirements.txt").write_text("\n".join(needs) + "\n")


def deploy(repo_id: str, private: bool | None = None) -> str:
    api = HfApi()
    with tempfile.TemporaryDirectory() as folder:
        stage(Path(folder))
        url = api.create_repo(repo_id, repo_type="space", space_sdk="gradio", private=private, exist_ok=True)
        api.upload_folder(repo_id=url.repo_id, repo_type="space", folder_path=folder)
    return url


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo_id")
    parser.add_argument("--private", action="store_true", default=None)
    print(deploy(**vars(parser.parse_args())))
