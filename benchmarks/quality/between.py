"""Drop every second frame of each clip and make it again. `ffmpeg` must be on the PATH."""

import subprocess
from collections import defaultdict

import numpy as np
from material import arguments, clips, load, print_table

from cvf.evaluation.metrics import contrast, psnr
from cvf.evaluation.ssim import ssim

UNSCORED = 2  # gaps at a clip's end, which FFmpeg does not fill
BEST_FILTER = "format=yuv444p,minterpolate=fps=2:mc_mode=aobmc:me_mode=bidir:vsbmc=1"


def minterpolate(frames):
    height, width = frames.shape[1:3]
    command = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r 1 -i - -vf {BEST_FILTER}"
    command += " -f rawvideo -pix_fmt rgb24 -"
    output = subprocess.check_output(command.split(), input=frames.tobytes())
    return np.frombuffer(output, np.uint8).reshape(-1, height, width, 3)


def main():
    args = arguments(__doc__)
    pipe, scores = load("cvf-predict-small"), defaultdict(list)
    for clip in clips(args.folder):
        kept = clip[::2]
        true = clip[1::2][: len(kept) - 1 - UNSCORED]
        methods = {
            "Crossfade": np.round(np.mean([kept[:-1], kept[1:]], 0)).astype(np.uint8),
            "FFmpeg's `minterpolate`": minterpolate(kept)[1::2],
            "`pipe.interpolate`": pipe.interpolate(kept, output_type="uint8").frames[0, 1::2],
        }
        for name, frames in methods.items():
            made = frames[: len(true)]
            scores[name].append(np.mean([psnr(made, true), *ssim([made], true), contrast(made) / contrast(true)], 1))
    digits = {"PSNR": 2, "SSIM": 3, "Sharpness": 2}
    rows = {
        name: {title: f"{value:.{digits[title]}f}" for title, value in zip(digits, np.mean(values, 0))}
        for name, values in scores.items()
    }
    print_table("Method", rows)


if __name__ == "__main__":
    main()
