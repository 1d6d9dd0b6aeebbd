"""`cvf push`."""

from argparse import ArgumentParser, Namespace

import cvf


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder")
    parser.add_argument("repo", help="user/name")
    parser.add_argument("--private", action="store_true", default=None, help="make a new repository private")


def run(args: Namespace) -> None:
    from cvf import hub
    from cvf.media.reading import existing

    folder = existing(args.folder)
    if not (folder / "config.json").exists():
        cvf.CVFPipeline.from_pretrained(folder)  # what does not load is not published
    print(hub.push(folder, args.repo, private=args.private))
