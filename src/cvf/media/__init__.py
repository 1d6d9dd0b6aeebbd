"""Files and arrays in, frames out, and back."""

from cvf.media.clips import Clip
from cvf.media.encoders import Quality
from cvf.media.framing import Framing, Size, WidthHeight, resize
from cvf.media.overlays import draw_paths, flow_to_rgb
from cvf.media.reading import MediaInput, iter_frames, read_batch, read_clip
from cvf.media.targets import atomic, check_target
from cvf.media.tensors import to_tensor, to_uint8
from cvf.media.writing import write_video
