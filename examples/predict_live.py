"""Hide a delay: show each frame of a camera or a file beside the prediction made for it some frames earlier.

python examples/predict_live.py clip.mp4 -o live.mp4    # or 0, for the first camera
"""

import argparse
from collections import deque
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from cvf import CVFPipeline
from cvf.media import check_target, iter_frames, write_video


def camera_frames(number: int) -> Iterator[np.ndarray]:
    camera = cv2.VideoCapture(number)
    if not camera.isOpened():
        raise SystemExit(f"camera {number} could not be opened")
    while (frame := camera.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def side_by_side(frames: Iterator[np.ndarray], ahead: int) -> Iterator[np.ndarray]:
    answer = CVFPipeline.from_pretrained("cvf-predict-small").live(ahead=ahead, output_type="uint8")
    waiting: deque[np.ndarray] = deque()
    for frame in frames:
        waiting.append(answer(frame))  # an application would show this now
        if len(waiting) > ahead:
            yield np.hstack([frame, waiting.popleft()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a video, or a camera's number")
    parser.add_argument("-o", "--output", default="live.mp4")
    parser.add_argument("--ahead", type=int, default=3, help="the delay to hide, in frames")
    parser.add_argument("--frames", type=int, default=300, help="stop after this many")
    args = parser.parse_args()
    is_camera = args.source.isdecimal()
    check_target(args.output, [] if is_camera else [args.source])
    frames = camera_frames(int(args.source)) if is_camera else iter_frames(args.source)
    print(f"Wrote {write_video(side_by_side(islice(frames, args.frames), args.ahead), args.output)}")
