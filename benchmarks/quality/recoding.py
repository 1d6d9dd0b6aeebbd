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
        return np.stack([frame.to_ndarray(format="gray") for frame in file.decode(video=0)])


def main():
    folder, pipe, rows = arguments(__doc__).folder, load("cvf-predict-small"), {}
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in VIDEO_SUFFIXES):
            extend_video(pipe, path, longer := Path(scratch, "longer.mp4"), num_frames=1, progress=False)
            real = brightness(path)
            kept = brightness(longer)[: len(real), : real.shape[1], : real.shape[2]]  # an odd side has grown
            rows[path.name] = {"PSNR": f"{cv2.PSNR(np.concatenate(real), np.concatenate(kept)):.1f}"}
    print_table("File", rows)


if __name__ == "__main__":
    main()
