"""Take trajectories from a video's own motion."""

from itertools import chain, islice, pairwise

import numpy as np
import torch

from cvf.media import MediaInput, WidthHeight, iter_frames, resize
from cvf.motion import find_tracks, optical_flow, pick_tracks, working_size
from cvf.trajectories.points import Trajectory, given_size, rescaled

_TRACKED_PIXELS = 192 * 256  # the size at which training finds its tracks


def extract_trajectories(
    video: MediaInput,
    count: int = 10,
    *,
    num_frames: int = 24,
    min_displacement: float = 0.012,
    image: MediaInput | None = None,
    size: WidthHeight | None = None,
    seed: int = 0,
) -> list[Trajectory]:
    """Follow corners from the first frame of `video`, and pick up to `count` reliable tracks, favouring long ones.

    Args:
        num_frames: How many frames after the first to follow, at most.
        min_displacement: How far a track must get, as a share of the frame's long side.
        image: The photo that the tracks are for. They are scaled to its size as displayed.
        size: That size as `(width, height)`, in place of `image`. Without either, it is the video's.
    """
    if count < 1 or num_frames < 1:
        raise ValueError(f"count and num_frames must be at least 1, got {count} and {num_frames}")
    target = given_size(size, image)
    decoded = islice(iter_frames(video), num_frames + 1)
    first = next(decoded)
    height, width = first.shape[:2]
    working = working_size(height, width, _TRACKED_PIXELS)
    frames = [resize(frame, working) for frame in chain([first], decoded)]
    if len(frames) < 2:
        raise ValueError("tracks need a video of at least 2 frames")
    forward = torch.tensor(np.array([optical_flow(a, b) for a, b in pairwise(frames)]))
    backward = torch.tensor(np.array([optical_flow(b, a) for a, b in pairwise(frames)]))
    tracks = find_tracks(frames[0], forward, backward)
    tracks = pick_tracks(tracks, count, min_displacement * max(working), np.random.default_rng(seed))
    return rescaled(list(tracks.double().numpy() - 0.5), working, target or (height, width))
