"""`cvf push`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import cvf


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder")
    parser.add_argument("repo", help="user/name; a new repository is private")
    visibility = parser.add_mutually_exclusive_group()
    visibility.add_argument("--private", action="store_true", default=None, help="refuse a repository that is public")
    visibility.add_argument("--public", action="store_false", dest="private", help="make a new repository public")


def run(args: Namespace) -> None:
    from cvf import hub
    from cvf.media.reading import existing

    folder = existing(args.folder)
    _check_loads(folder)
    print(hub.push(folder, args.repo, private=args.private))


def _check_loads(path: Path) -> None:
    """What does not load is not published."""
    from cvf.storage import files, parts
    from cvf.storage.locations import find

    location = find(path)
    folder = location.fetch()
    model = files.model_files(folder, location.names(), path)
    for variant in files.variants_in(model) or {None}:
        if files.CONFIG in model:
            parts.load_part("autoencoder", parts.stored_class("autoencoder", location), folder, variant=variant)
        else:
            cvf.CVFPipeline.from_pretrained(folder, variant=variant)
