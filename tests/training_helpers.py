"""Run the training scripts in this process, on tiny models."""

import runpy
import socket
import sys

import torch
from accelerate.state import AcceleratorState
from helpers import ROOT, python
from safetensors.torch import load_file

TINY = ["--resolution", "64", "64", "--rollout_frames", "4", "--config", '{"denoiser": {"widths": [16, 16, 16]}}']
QUICK = ["--train_batch_size", "3", "--lr_warmup_steps", "1", "--dataloader_num_workers", "0"]


def run_script(name, *arguments):
    AcceleratorState._reset_state(reset_partial_state=True)
    given, sys.argv = sys.argv, [name, "--threads", str(torch.get_num_threads()), *map(str, arguments)]
    try:
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    finally:
        sys.argv = given


def launch_two(*arguments):
    """`accelerate launch` with two CPU processes."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = "-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1"
    return python(
        *launch.split(), "--main_process_port", port, *arguments, ACCELERATE_USE_CPU="1", GLOO_SOCKET_IFNAME="lo"
    )


def weights(folder):
    return {
        (path.parent.name, key): value for path in folder.glob("*/diffusion*") for key, value in load_file(path).items()
    }
