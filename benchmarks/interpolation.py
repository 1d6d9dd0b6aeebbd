"""Double a 720p clip's frame rate from file to file, against FFmpeg's `minterpolate`. Use an idle machine.

Each is a whole command, its start included, and both encode with the same settings. `ffmpeg` must be on the PATH.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cvf.assets import EXAMPLE_CLIP
from cvf.media import iter_frames, resize, write_video
from cvf.media.encoders import h264_options

SIZE, RATE = (720, 1280), 24
FILTERS = {
    "minterpolate at its best": f"minterpolate={2 * RATE}:mc_mode=aobmc:me_mode=bidir:vsbmc=1",
    "minterpolate as it comes": f"minterpolate={2 * RATE}",
}


def timed(command):
    """The seconds that pass, and the seconds of CPU on all cores."""

    def cpu():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, used = time.perf_counter(), cpu()
    subprocess.run(command, check=True)
    return time.perf_counter() - start, cpu() - used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=96, help="in the input (default: %(default)s)")
    parser.add_argument(
        "--video", default=EXAMPLE_CLIP, help="scaled to 720p, and played back and forth if it is short"
    )
    args = parser.parse_args()
    frames = [resize(frame, SIZE) for frame in itertools.islice(iter_frames(args.video), args.frames)]
    encoding = [word for name, value in h264_options("high").items() for word in (f"-{name}", value)]

    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.mp4"), Path(folder, "out.mp4")
        write_video(itertools.islice(itertools.cycle(frames + frames[-2:0:-1]), args.frames), source, RATE)
        commands = {"cvf interpolate": [sys.executable, "-m", "cvf", "interpolate", source, "-o", target, "-q"]}
        for name, video_filter in FILTERS.items():
            commands[name] = ["ffmpeg", "-v", "error", "-y", "-i", source, "-vf", video_filter, *encoding, target]

        print(f"| {args.frames} frames of 720p | Seconds | CPU seconds | Times as long |\n|---|--:|--:|--:|")
        ours = None
        for name, command in commands.items():
            seconds, cpu_seconds = timed(command)
            ours = ours or seconds
            print(f"| {name} | {seconds:.1f} | {cpu_seconds:.1f} | {seconds / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
