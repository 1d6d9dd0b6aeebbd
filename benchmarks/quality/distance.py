"""Whether the DINO distance sees blur and disorder: from each clip's first frames to its next, also spoiled."""

import cv2
import numpy as np
import torch
from material import arguments, clips, print_table

from cvf.evaluation.frechet import dino_features, frechet_distance

FRAMES, BLUR = 10, 2  # the blur's deviation is in pixels


def main():
    features, rng, vectors = dino_features(torch.device("cpu")), np.random.default_rng(0), []
    for clip in clips(arguments(__doc__).folder):
        first, following = clip[:FRAMES], clip[FRAMES : 2 * FRAMES]
        blurred = np.stack([cv2.GaussianBlur(frame, (0, 0), BLUR) for frame in following])
        vectors.append([features(video) for video in (first, following, blurred, rng.permutation(following))])
    first, *others = np.swapaxes(vectors, 0, 1)
    distances = [f"{frechet_distance(first, other):,.0f}" for other in others]
    print_table(f"{len(first)} clips", {"Distance": dict(zip(("The next frames", "Blurred", "Shuffled"), distances))})


if __name__ == "__main__":
    main()
