"""What moves in footage: cuts, cadence, optical flow, warping and tracks."""

from cvf.motion.cadence import CADENCE_FRAMES, Cadence, find_cadence, repeated_frames
from cvf.motion.cuts import is_cut
from cvf.motion.optical_flow import FLOW_STRIDE, optical_flow, working_size
from cvf.motion.tracks import find_tracks, pick_tracks, sparse_flow_map
from cvf.motion.warping import blur, camera_flow, cell_centres, chain, fill, sample, sample_points, splat, upsample
