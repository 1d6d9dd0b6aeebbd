"""Time the Python calls on a GPU, beside the same machine's CPU, and print a Markdown table."""

import argparse
import tempfile
import timeit
from collections import deque
from pathlib import Path

import torch
from cases import FRAMES, load
from footage import Footage

from cvf.media import iter_frames

FUTURES = 16


def cases(footage, device):
    """Each is the work, and how many frames that makes."""
    pipe, drag, clip = load("predict").to(device), load("drag").to(device), footage.context
    answer, arriving = pipe.live(output_type="uint8"), list(iter_frames(footage.video))[:FRAMES]
    futures = {"num_videos_per_prompt": FUTURES, "output_type": "pt"}
    return {
        "Predict, as bytes": (lambda: pipe(clip, FRAMES, output_type="uint8"), FRAMES),
        "Predict, as tensors": (lambda: pipe(clip, FRAMES, output_type="pt"), FRAMES),
        f"{FUTURES} futures, streamed as tensors": (lambda: deque(pipe.stream(clip, 6, **futures), 0), 6 * FUTURES),
        "Live, as bytes": (lambda: deque(map(answer, arriving), 0), FRAMES),
        "Drag, as bytes": (lambda: drag(clip[-1], [footage.path], FRAMES, output_type="uint8"), FRAMES),
    }


def milliseconds(work, frames):
    """The middle of three runs, after one that warms up."""
    times = timeit.repeat(lambda: (work(), torch.accelerator.synchronize()), number=1, repeat=4)
    return 1000 * sorted(times[1:])[1] / frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", default=["320x240", "1080p"], help=Footage.__doc__)
    parser.add_argument("--devices", nargs="+", default=["cuda", "cpu"])
    args, rows = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for index, label in enumerate(args.inputs):
            footage = Footage(Path(scratch, str(index)), label)
            for device in args.devices:
                for name, case in cases(footage, device).items():
                    rows.setdefault(name, []).append(f"{milliseconds(*case):.2f}")
    columns = [f"{label}, {device}" for label in args.inputs for device in args.devices]
    print("| Milliseconds a frame | " + " | ".join(columns) + " |\n|---|" + "--:|" * len(columns))
    for name, cells in rows.items():
        print(f"| {name} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
