"""The share of a picture's edges that the renderer keeps, by the frame's size, when it moves by part of a pixel.

Each clip's first frame is repeated to fill that size, so it is sharp to the pixel, which large footage seldom is.
"""

import numpy as np
import torch
from material import arguments, clips, print_table

from cvf.evaluation.metrics import contrast
from cvf.render import Layer, as_pixels, render

SIZES = {"480p": (480, 854), "720p": (720, 1280), "1080p": (1080, 1920)}
SHIFTS = {"A quarter of a pixel": 0.25, "Half a pixel": 0.5}


def kept(picture, size, shift):
    picture = np.pad(picture, [(0, size[0]), (0, size[1]), (0, 0)], "symmetric")[None, : size[0], : size[1]]
    layer = Layer(as_pixels(picture, torch.device("cpu")), np.array([[1, 0, shift], [0, 1, shift]]))
    return contrast(render([layer], size).movedim(1, -1).numpy())[0] / contrast(picture)[0]


def main():
    pictures = [clip[0] for clip in clips(arguments(__doc__).folder)]
    rows = {
        name: {label: f"{np.mean([kept(each, size, shift) for each in pictures]):.0%}" for label, size in SIZES.items()}
        for name, shift in SHIFTS.items()
    }
    print_table("Edges kept", rows)


if __name__ == "__main__":
    main()
