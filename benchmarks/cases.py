"""What is timed. A case prepares its input, and returns the work and how many units (mostly frames) that is."""

import itertools
import runpy
import shutil
import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import torch

import cvf
from cvf.cli import main
from cvf.media import Framing, iter_frames, read_clip, write_video

ROOT = Path(__file__).parent.parent
FRAMES = 24
_UNTIL_EXIT = ExitStack()


@cache
def load(name, size="small"):
    pipe = cvf.CVFPipeline.from_pretrained(f"cvf-{name}-{size}")
    pipe.set_progress_bar_config(disable=True)
    return pipe


def predict(footage, frames=FRAMES, **options):
    return partial(load("predict"), footage.context, frames, **options), FRAMES


def drag_new_photo(footage, **options):
    """A corner changes with each call, so that no encoding is reused."""
    pipe, photo = load("drag", "base"), footage.context[-1].copy()

    def work():
        photo[:16, :16] += 16
        return pipe(photo, [footage.path], **options)

    return work, FRAMES


def digits(footage, interface):
    """Ten frames after ten, which the model reads at 64x64 whatever their size."""
    if interface == "command":
        return command(footage, "predict VIDEO --frames 10 --model cvf-digits-small", 10)
    return partial(load("digits"), read_clip(footage.video, 10).frames, 10), 10


def extend(footage):
    from cvf.editing.extending import extend_video

    target = footage.folder / "out.mp4"
    return partial(extend_video, load("predict"), footage.video, target, num_frames=12, progress=False), 37


def live(footage):
    answer, frames = load("predict").live(ahead=1), list(iter_frames(footage.video))[:FRAMES]
    return lambda: deque(map(answer, frames), 0), FRAMES


def transfer(footage):
    return lambda: load("drag")(footage.context[-1], cvf.extract_trajectories(footage.video)), FRAMES


def command(footage, line, frames=FRAMES):
    """Through the command line, from file to file, in a process that has its imports."""
    names = {"VIDEO": footage.video, "PHOTO": footage.photo, "DRAG": footage.drag}
    return partial(
        main, [str(names.get(word, word)) for word in line.split()] + ["-q", "-o", f"{footage.folder}/out.mp4"]
    ), frames


def build_cache(footage):
    from cvf.data.cache import build_cache
    from cvf.data.sources import find_sources

    sources = find_sources(footage.video)
    return lambda: build_cache(sources, Framing((192, 256)), flows=True, min_frames=1, folder=footage.scratch()), 25


def evaluate(footage, interface):
    if interface == "python":
        return partial(cvf.evaluate, load("predict"), footage.video, horizon=4), 4
    return lambda: main(["evaluate", "--data", str(footage.video), "-o", str(footage.scratch()), "--horizon", "4"]), 4


def train(footage, script, steps=12):
    """A whole short run, with its loading and saving."""

    def run():
        sys.argv = [script, "--data", str(footage.video), "--output_dir", str(footage.scratch())]
        sys.argv += ["--max_train_steps", str(steps), "--cache_dir", str(footage.folder / "cache")]
        runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")

    return run, steps


def first_frame(footage):
    """After torch and diffusers are imported: import cvf's models, load them, open the file and make one frame."""
    script = """import sys, time, torch, diffusers
diffusers.DiffusionPipeline, diffusers.ModelMixin, diffusers.SchedulerMixin
start = time.perf_counter()
from cvf import CVFPipeline
next(CVFPipeline.from_pretrained("cvf-predict-small").stream(sys.argv[1]))
print(time.perf_counter() - start)"""
    return lambda: float(subprocess.check_output([sys.executable, "-c", script, footage.video])), 1


def process(footage, *arguments):
    return partial(
        subprocess.run, [sys.executable, "-m", "cvf", *map(str, arguments)], check=True, cwd=footage.folder
    ), 1


def demo_job(footage, name):
    """What the server does for a request. For a drag, it has the outline by then."""
    from cvf.demo import forms
    from cvf.demo.digits import FIRST_DIGITS
    from cvf.demo.jobs import Jobs
    from cvf.demo.sources import open_source
    from cvf.pipelines.defaults import load_animator

    marks = [forms.Mark(points=[(0.33, 0.55), (0.42, 0.5)])]
    asked = {
        "predict": (Jobs.predict, forms.Predict(moment=7)),
        "steer": (Jobs.steer, forms.Steer(marks=marks)),
        "animate": (Jobs.animate, forms.Animate(marks=marks, frames=FRAMES)),
        "extend": (Jobs.edit, forms.Edit(edit="extend")),
        "smooth": (Jobs.edit, forms.Edit(edit="smooth")),
        "digits": (Jobs.digits, forms.Digits(marks=FIRST_DIGITS)),
    }
    jobs, source = Jobs(load_animator()), open_source(footage.video, footage.scratch() / "copy.mp4")
    jobs.prepare_drags(source, marks)
    job, form = asked[name]
    return lambda: job(jobs, footage.scratch(), form, source), 1


def browser(footage):
    """From releasing the pointer in Chromium, after a drag of half a second, until the video plays."""
    from playwright.sync_api import sync_playwright

    from cvf.demo.app import serving
    from cvf.demo.store import Store
    from cvf.pipelines.defaults import load_animator

    url = _UNTIL_EXIT.enter_context(serving(Store(footage.scratch()), load_animator()))
    page = sync_playwright().start().chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(url)
    page.wait_for_selector("#animate .video-file[href]")
    with page.expect_response(
        lambda response: "prepare" in response.url and "flower" not in response.request.post_data
    ):
        page.locator("#animate [type=file]").set_input_files(footage.photo)
    page.get_by_text("Drag on the photo").wait_for()
    box, video = page.locator("#animate canvas").bounding_box(), "document.querySelector('#animate .result video')"
    offsets = itertools.count(0, 9)

    def drag():
        page.locator("#animate .clear").click()
        x, y = box["x"] + 0.33 * box["width"], box["y"] + 100 + next(offsets)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 40, y)
        page.wait_for_timeout(500)
        released = time.perf_counter()
        page.mouse.up()
        page.wait_for_function(f"{video}.currentTime > 0")
        return time.perf_counter() - released

    return drag, 1


def paper_cvf(footage):
    from cvf.models.frame_autoencoders import VGGAutoencoder
    from cvf.presets import PRESETS
    from cvf.training.parts import new_denoiser, new_part

    preset, autoencoder = PRESETS["paper-kth"], VGGAutoencoder(grey=True).eval()
    denoiser, scheduler = new_denoiser(preset, autoencoder).eval(), new_part(preset, "scheduler")
    pipe = cvf.VideoPredictionPipeline(autoencoder, denoiser, scheduler, default_steps=preset.num_inference_steps)
    return partial(pipe, footage.context, 2, generator=torch.Generator()), 2


def paper_hao(footage):
    from cvf.presets import PRESETS
    from cvf.training.parts import new_part

    pipe = cvf.TrajectoryToVideoPipeline(new_part(PRESETS["hao-ucf101"], "network").eval())
    return partial(pipe, footage.context[-1], [footage.path], 2), 2


# Name: (case, whether its cost depends on the input's size).
CASES = {
    "Python: predict, per frame": (predict, True),
    "Python: sample in 5 steps, per frame": (partial(predict, num_inference_steps=5), True),
    "Python: stream, per frame": (
        lambda f: (lambda: deque(load("predict").stream(f.context, FRAMES), 0), FRAMES),
        True,
    ),
    "Python: slow motion x4, per frame": (partial(predict, frames=FRAMES // 4, slow_motion=4), True),
    "Python: hedge, per frame": (partial(predict, hedge=True), True),
    "Python: steer, per frame": (lambda f: predict(f, trajectories=[f.path]), True),
    "Python: live, per frame": (live, True),
    "Python: digits, per frame": (partial(digits, interface="python"), True),
    "Python: extend, per frame written": (extend, True),
    "Python: interpolate, per new frame": (lambda f: (partial(load("predict").interpolate, f.context), 4), True),
    "Python: drag with the small model, per frame": (
        lambda f: (partial(load("drag"), f.context[-1], [f.path]), FRAMES),
        True,
    ),
    "Python: drag a new photo with SAM, per frame": (drag_new_photo, True),
    "Python: the same with a pan, per frame": (partial(drag_new_photo, camera={"pan": (16, 0)}), True),
    "Python: motion transfer, per frame": (transfer, True),
    "Python: read, per frame": (lambda f: (lambda: deque(iter_frames(f.video), 0), 25), True),
    "Python: write MP4, per frame": (
        lambda f: (partial(write_video, [*f.context] * 4, f.folder / "out.mp4"), 20),
        True,
    ),
    "Python: evaluate, per frame": (partial(evaluate, interface="python"), True),
    "Command: predict, per frame": (partial(command, line="predict VIDEO --frames 24"), True),
    "Command: sample, per frame": (partial(command, line="predict VIDEO --frames 24 --steps 5"), True),
    "Command: slow motion x4, per frame": (partial(command, line="predict VIDEO --frames 6 --slow-motion 4"), True),
    "Command: steer, per frame": (partial(command, line="predict VIDEO --frames 24 --drag DRAG"), True),
    "Command: digits, per frame": (partial(digits, interface="command"), True),
    "Command: drag, per frame": (partial(command, line="animate PHOTO --drag DRAG"), True),
    "Command: motion transfer, per frame": (partial(command, line="animate PHOTO --motion-from VIDEO"), True),
    "Command: extend, per frame written": (partial(command, line="extend VIDEO --frames 12", frames=37), True),
    "Command: interpolate, per new frame": (partial(command, line="interpolate VIDEO"), True),
    "Command: evaluate, per frame": (partial(evaluate, interface="command"), True),
    "Demo: predict, per request": (partial(demo_job, name="predict"), True),
    "Demo: drag, per request": (partial(demo_job, name="animate"), True),
    "Demo: steer, per request": (partial(demo_job, name="steer"), True),
    "Demo: extend, per request": (partial(demo_job, name="extend"), True),
    "Demo: twice the frame rate, per request": (partial(demo_job, name="smooth"), True),
    "Demo: digits, per request": (partial(demo_job, name="digits"), False),
    "Demo: pointer released to video playing": (browser, True),
    "Training: build the cache, per frame": (build_cache, True),
    "Training: predictor, per step": (partial(train, script="train_cvf.py"), False),
    "Training: animator, per step": (partial(train, script="train_trajectory.py"), False),
    "Start: first frame, after importing torch and diffusers": (first_frame, True),
    "Start: `cvf --help`": (lambda f: process(f, "--help"), False),
    "Start: the whole `cvf predict` process": (lambda f: process(f, "predict", f.video, "-o", "out.mp4"), False),
    "Paper: `paper-kth`, 5 steps, per frame": (paper_cvf, False),
    "Paper: `hao-ucf101`, per frame": (paper_hao, False),
}
