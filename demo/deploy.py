"""Publish the demo as a CPU Space: python demo/deploy.py user/name"""

import argparse
import shutil
import tempfile
from importlib.metadata import requires
from pathlib import Path

from huggingface_hub import HfApi

import cvf
from cvf import hub
from cvf.reporting import one_line_errors
from cvf.storage.terms import LICENSE_TEXT


def stage(folder: Path) -> None:
    """A Space installs its requirements before it has its files, so the package goes beside `app.py` as source."""
    here = Path(__file__).parent
    for file in (here / "app.py", here / "README.md", here.parent / "NOTICE"):
        shutil.copy(file, folder)
    # The Space holds the weights, so their terms are its licence, and the code's licence goes beside them.
    shutil.copy(LICENSE_TEXT, folder / "LICENSE")
    shutil.copy(here.parent / "LICENSE", folder / "LICENSE-CODE")
    shutil.copytree(Path(cvf.__file__).parent, folder / "cvf", ignore=shutil.ignore_patterns("__pycache__"))
    needs = [line for line in requires("continuous-video-flow") if "extra ==" not in line]
    (folder / "requirements.txt").write_text("\n".join(needs) + "\n")


def deploy(repo_id: str, private: bool = False) -> str:
    with tempfile.TemporaryDirectory() as folder, hub.hub_errors(repo_id):
        stage(Path(folder))
        repo_id = hub.create_repo(repo_id, private=private, space=True)
        api = HfApi()
        api.upload_folder(repo_id=repo_id, repo_type="space", folder_path=folder, delete_patterns="cvf/*")
    return f"{api.endpoint}/spaces/{repo_id}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo_id")
    parser.add_argument("--private", action="store_true", help="make a new Space private, and refuse a public one")
    with one_line_errors():
        print(deploy(**vars(parser.parse_args())))
