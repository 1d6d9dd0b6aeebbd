"""What the quality benchmarks share: their command line, their clips and their table."""

import argparse
from pathlib import Path

import numpy as np

import cvf
from cvf.data.sources import find_sources


def arguments(description, folder_help="of videos", model=None):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help=folder_help)
    if model:
        parser.add_argument("--model", default=model, help="default: %(default)s")
    return parser.parse_args()


def load(name):
    pipe = cvf.CVFPipeline.from_pretrained(name)
    pipe.set_progress_bar_config(disable=True)
    return pipe


def clips(folder):
    """Each video under `folder`, whole, as uint8 `(T, H, W, 3)`."""
    return (np.stack(list(source.frames())) for source in find_sources(folder))


def print_table(title, rows):
    """`rows` maps each row's name to its cells by column."""
    columns = list(next(iter(rows.values())))
    print(f"| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells.values())} |")
