"""What real frames lose when `cvf extend` encodes them anew: the PSNR of their brightness, as it is stored."""

import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
from material import arguments, load, print_table

from cvf.editing.extending import extend_video
from cvf.media.suffixes import VIDEO_SUFFIXES


def brightness(path):
    with av.open(path) as file:
        return [frame.to_ndarray(format="gray") for frame in file.decode(video=0)]


def main():
    folder, pipe, rows = arguments(__doc__).folder, load("cvf-predict-small"), {}
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in VIDEO_SUFFIXES):
            extend_video(pipe, path, longer := Path(scratch, "longer.mp4"), num_frames=1, progress=False)
            real = np.concatenate(brightness(path))
            kept = np.concatenate(brightness(longer))[: len(real)]
            rows[path.name] = {"PSNR": f"{cv2.PSNR(real, kept):.1f}" if real.shape == kept.shape else "Another size"}
    print_table("File", rows)


if __name__ == "__main__":
    main()
