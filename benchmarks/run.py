"""Time every feature through each interface, with peak memory, and print a Markdown table. Use an idle machine."""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
import traceback
from pathlib import Path

import diffusers
from cases import CASES
from footage import Footage

DEFAULT_INPUTS = ["320x240", "720p", "1080p", "4K", "pan:64x64", "pan:1080p"]
_SLOW = 2.0  # seconds; slower work is timed once, with no warm-up


def measure(name, folder, label, pipe):
    """In a process of its own, so that peak memory is this case's alone. Work may return the time that it measured."""
    os.dup2(quiet := os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(quiet, 2)
    try:
        work, units = CASES[name][0](Footage(folder, label))
        times = []
        while len(times) < 4 and sum(times) < _SLOW:
            start = time.perf_counter()
            own = work()
            times.append(own if isinstance(own, float) else time.perf_counter() - start)
            del own
        peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        milliseconds = 1000 * statistics.median(times[1:] or times) / units
        gibibytes = peak / 2 ** (30 if sys.platform == "darwin" else 20)
        pipe.send(f"{milliseconds:,.{1 if milliseconds < 100 else 0}f} ({gibibytes:.1f})")
    except BaseException:
        pipe.send(RuntimeError(f"{name}:\n{traceback.format_exc()}"))
    os._exit(0)


def in_process(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", default=DEFAULT_INPUTS, help=Footage.__doc__)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    args = parser.parse_args()
    assert diffusers.DiffusionPipeline and diffusers.ModelMixin  # imported once, not in every process
    print(f"| Milliseconds (peak GiB) | {' | '.join(args.inputs)} |\n|---|{'--:|' * len(args.inputs)}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {label: Path(scratch, str(index)) for index, label in enumerate(args.inputs)}
        for label, folder in folders.items():
            in_process(Footage, folder, label)
        for name, (_, sized) in CASES.items():
            if args.only not in name:
                continue
            cells = dict.fromkeys(args.inputs, "")
            for label in args.inputs if sized else args.inputs[:1]:
                receiver, sender = multiprocessing.Pipe(False)
                in_process(measure, name, folders[label], label, sender)
                cells[label] = receiver.recv() if receiver.poll() else RuntimeError(f"{name} was killed at {label}")
                if isinstance(cells[label], Exception):
                    raise cells[label]
            print(f"| {name} | " + " | ".join(cells.values()) + " |", flush=True)


if __name__ == "__main__":
    main()
