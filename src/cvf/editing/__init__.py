"""From file to file: make a video longer, smoother or slower."""

from cvf.editing.extending import extend_video
from cvf.editing.retiming import interpolate_video
