"""Time whole calls on each clip, since the cost grows with the number and size of what moves. Use an idle machine."""

import time
from collections import defaultdict

import numpy as np
from material import arguments, clips, load, print_table

from cvf.media import resize

FRAMES, CONTEXT = 24, 5
SIZES = {"320x240": (240, 320), "720p": (720, 1280)}


def milliseconds(call, *inputs):
    start = time.perf_counter()
    call(*inputs)
    return 1000 * (time.perf_counter() - start)


def main():
    folder, times = arguments(__doc__).folder, defaultdict(lambda: defaultdict(list))
    predictor, animators = load("cvf-predict-small"), {name: load(name) for name in ("cvf-drag-small", "cvf-drag-base")}
    for label, (height, width) in SIZES.items():
        drag = [[(0.4 * width, 0.5 * height), (0.5 * width, 0.55 * height)]]
        for clip in clips(folder):
            frames, answer = np.stack([resize(frame, (height, width)) for frame in clip]), predictor.live()
            times["Best guess"][label].append(milliseconds(predictor, frames[:CONTEXT], FRAMES) / FRAMES)
            times["Live"][label].append(np.mean([milliseconds(answer, frame) for frame in frames][CONTEXT:]))
            for name, animator in animators.items():
                times[f"`{name}`"][label].append(milliseconds(animator, frames[0], drag, FRAMES) / FRAMES)
    rows = {
        name: {label: f"{np.median(each):.1f} ({np.quantile(each, 0.9):.1f})" for label, each in by_size.items()}
        for name, by_size in times.items()
    }
    print_table("Milliseconds a frame: median (90th percentile)", rows)


if __name__ == "__main__":
    main()
