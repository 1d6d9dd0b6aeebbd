"""Optical flow, warping and tracks."""

from cvf.motion.optical_flow import FLOW_STRIDE, is_cut, optical_flow, working_size
from cvf.motion.tracks import find_tracks, pick_tracks, sparse_flow_map
from cvf.motion.warping import camera_flow, cell_centres, chain, fill, sample, sample_points, splat, upsample
