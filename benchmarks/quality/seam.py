"""The step from real frames to predicted ones, as `cvf extend` makes it.

Each clip is cut after 13 frames. Speed is the mean optical flow (DIS) over that of the last two real steps, and edges
are over the last real frame's. Clips that end at rest are left out.
"""

from itertools import pairwise

import cv2
import numpy as np
from material import arguments, clips, load, print_table

from cvf.evaluation.metrics import contrast

CUT, FRAMES = 13, 4
AT_REST = 0.1  # pixels a frame
TOLERANCE = 0.2


def speeds(frames):
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    return np.array([np.linalg.norm(flow.calc(*pair, None), axis=2).mean() for pair in pairwise(greys)])


def main():
    args = arguments(__doc__, model="cvf-predict-small")
    pipe, shares = load(args.model), {"Predicted": [], "Real": []}
    for clip in clips(args.folder):
        context = clip[:CUT]
        if len(clip) < CUT + FRAMES or (speed := speeds(context[-3:]).mean()) < AT_REST:
            continue
        made = pipe(context, FRAMES, keep_speed=True, output_type="uint8").frames[0]
        for name, frames in (("Predicted", made), ("Real", clip[CUT : CUT + FRAMES])):
            shares[name].append([speeds([context[-1], *frames]) / speed, contrast(frames) / contrast(context[-1:])])
    rows = {}
    for name, values in shares.items():
        speed, edges = np.swapaxes(values, 0, 1)
        rows[name] = {
            "Median speed": ", ".join(f"{share:.0%}" for share in np.median(speed, 0)),
            "Median edges": ", ".join(f"{share:.0%}" for share in np.median(edges, 0)),
            f"First step within {TOLERANCE:.0%}": f"{(np.abs(speed[:, 0] - 1) <= TOLERANCE).mean():.0%}",
        }
    print_table(f"The next {FRAMES} frames of {len(shares['Real'])} clips", rows)


if __name__ == "__main__":
    main()
