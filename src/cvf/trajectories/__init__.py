"""Trajectories as users give them: lists of `(x, y)` pixels, arrays, `--drag` text, files, or a video's own motion."""

from cvf.trajectories.batches import TrajectoriesInput, for_batch
from cvf.trajectories.extraction import extract_trajectories
from cvf.trajectories.files import load_trajectories, save_trajectories
from cvf.trajectories.points import Trajectories, Trajectory, check_trajectories, parse_drag, positions
