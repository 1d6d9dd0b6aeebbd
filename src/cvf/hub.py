"""Publish to the Hugging Face Hub."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError, HTTPError

from cvf.storage import cards, files, terms
from cvf.storage.cards import CARD
from cvf.storage.errors import one_line
from cvf.storage.index import INDEX

logger = logging.getLogger(__name__)


@contextmanager
def hub_errors(repo_id: str) -> Iterator[None]:
    """Turn the Hub's refusals and the network's failures into an `OSError` of one line."""
    try:
        yield
    except HTTPError as error:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status == 401:
            reason = "the Hub does not know you. Log in with `hf auth login`"
        elif status == 402:
            reason = (
                "the Hub wants a paid plan for it (HTTP 402), as it can for a Space or for more private storage. "
                "Use an account that has one; `cvf demo` runs the demo locally"
            )
        else:
            reason = one_line(error)
        raise OSError(f"cannot publish {repo_id}: {reason}") from error


def create_repo(
    repo_id: str, *, private: bool | None = None, token: str | bool | None = None, space: bool = False
) -> str:
    """Make sure that a model's repository, or a Gradio Space, exists, and return its full id.

    A new one is private unless `private` is False. One that exists keeps its visibility, so `private=True` refuses a
    public one.
    """
    api, repo_type = HfApi(token=token), "space" if space else "model"
    with hub_errors(repo_id):
        url = api.create_repo(
            repo_id,
            private=private is not False,
            repo_type=repo_type,
            space_sdk="gradio" if space else None,
            exist_ok=True,
        )
        is_private = api.repo_info(url.repo_id, repo_type=repo_type).private
    if private and not is_private:
        raise ValueError(
            f"{url.repo_id} exists and is public, so nothing was uploaded: "
            "make it private in its settings on the Hub, or choose another name"
        )
    if private is False and is_private:
        logger.warning("%s exists and stays private: its settings on the Hub can make it public", url.repo_id)
    else:
        logger.info("%s is %s", url.repo_id, "private" if is_private else "public")
    return url.repo_id


def push(
    folder: str | os.PathLike[str],
    repo_id: str,
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    commit_message: str | None = None,
    create_pr: bool = False,
    revision: str | None = None,
) -> str:
    """Publish a checkpoint in one commit, in place of the repository's model, and return the commit's URL.

    Weights, configs, the card and the licence go up, and nothing else that the folder holds. `private` is as in
    `create_repo`.
    """
    folder = Path(folder).expanduser()
    model = files.model_files(folder, files.listing(folder), folder)
    if not model:
        raise FileNotFoundError(f"{folder} is not a checkpoint: it has no {INDEX}")
    repo_id = create_repo(repo_id, private=private, token=token)
    api = HfApi(token=token)
    with hub_errors(repo_id), tempfile.TemporaryDirectory() as scratch:
        remote = Path(scratch)
        names = api.list_repo_files(repo_id, revision=revision)
        for name in {INDEX, files.CONFIG, CARD, *terms.LICENSE_FILES}.intersection(names):
            api.hf_hub_download(repo_id, name, revision=revision, local_dir=remote)
        uploads = {name: folder / name for name in model} | _card(folder, remote, names)
        uploads |= _licenses(folder, remote, restricted=terms.files_restrict(folder, model))
        stale = _replaced(remote, names, repo_id, model) - uploads.keys()
        commit = api.create_commit(
            repo_id,
            [
                *(CommitOperationAdd(name, path) for name, path in uploads.items()),
                *(CommitOperationDelete(name) for name in sorted(stale)),
            ],
            commit_message=commit_message or "Upload a cvf checkpoint",
            create_pr=create_pr,
            revision=revision,
        )
    return commit.commit_url


def _card(folder: Path, remote: Path, names: list[str]) -> dict[str, Path]:
    """The folder's card. A card that somebody wrote, and that only a stock card or none replaces, is renamed."""
    uploads = {CARD: folder / CARD} if (folder / CARD).is_file() else {}
    if CARD in names and not cards.is_untouched(remote / CARD):
        makes_way = cards.is_untouched(folder / CARD) if uploads else cards.is_cvf_card(remote / CARD)
        if makes_way:
            uploads[cards.backup_name(names)] = remote / CARD
    return uploads


def _licenses(folder: Path, remote: Path, restricted: bool) -> dict[str, Path]:
    uploads = {}
    if terms.is_users_license(folder / terms.LICENSE):
        uploads[terms.LICENSE] = folder / terms.LICENSE
    if restricted:
        uploads[terms.license_name(folder, remote)] = terms.LICENSE_TEXT
    return uploads


def _replaced(remote: Path, names: list[str], repo_id: str, model: list[str]) -> set[str]:
    """The repository's files that belong to the model that it held, or would mix with the files `model`."""
    try:
        old = set(files.model_files(remote, names, repo_id))
    except ValueError as error:
        raise ValueError(f"not pushed, because {error}. Choose another repository") from error
    if files.CONFIG in model and files.CONFIG in names and files.CONFIG not in old:
        raise ValueError(f"pushing would overwrite the {files.CONFIG} of {repo_id}: choose another repository")
    pushed, present = files.variants_in(model), files.variants_in(old)
    if None not in pushed and present - pushed:
        raise ValueError(
            f"this would leave {repo_id} with only a variant of its weights: save them all in one folder, and push that"
        )
    old.update(files.part_files(names, {name.partition("/")[0] for name in model}))
    old.update(name for name in terms.LICENSE_FILES if terms.is_our_license(remote / name))
    if CARD in names and cards.is_cvf_card(remote / CARD):
        old.add(CARD)
    return old
