"""The demo's page."""

import html
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from cvf.assets import EXAMPLE_CLIP, EXAMPLE_PHOTOS
from cvf.demo.canvas import drag_canvas, show
from cvf.demo.jobs import MAX_SIDE, Jobs
from cvf.media.video_files import video_excerpt

_UPLOAD_LIMIT = "100mb"
_CLEAN_EVERY, _KEEP_FOR = 600, 3600  # seconds
_FOOTER = (
    f"The demo works at up to {MAX_SIDE} pixels; the package keeps your full size. The weights are for non-commercial "
    "research. Clip: Big Buck Bunny, © Blender Foundation, CC BY 3.0. "
    "Photos: Stefan van der Walt, CC0; SpaceX, public domain."
)


@contextmanager
def _readable_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        message = re.sub(rf"{re.escape(tempfile.gettempdir())}\S*[/\\]", "", str(error))
        raise gr.Error(html.escape(message), print_exception=False) from error


def _handler(job: Callable[..., Any]) -> Callable[..., Iterator[Any]]:
    """Run `job` in a private folder, which is removed as soon as Gradio has taken the result."""

    def handle(*inputs: Any) -> Iterator[Any]:
        with _readable_errors(), tempfile.TemporaryDirectory(prefix="cvf-demo-") as folder:
            yield job(Path(folder), *inputs)

    return handle


def _player(elem_id: str) -> Any:
    return gr.Video(
        label="Result",
        show_label=False,
        autoplay=True,
        loop=True,
        interactive=False,
        elem_id=elem_id,
        buttons=["download"],
    )


def _predict_tab(jobs: Jobs) -> None:
    def moments(video: str | None) -> Any:
        with _readable_errors():
            end = max(0.01, video_excerpt(Path(video), 1).seconds) if video else 1
        return gr.Slider(maximum=round(end, 2), value=round(end / 4, 2))

    with gr.Row():
        with gr.Column(scale=2):
            video = gr.Video(
                str(EXAMPLE_CLIP), label="Your clip", sources=["upload", "webcam"], include_audio=True, elem_id="clip"
            )
            example = gr.Button("Use the example clip", size="sm")
            end = round(video_excerpt(EXAMPLE_CLIP, 1).seconds, 2)
            moment = gr.Slider(0, end, round(end / 4, 2), step=0.01, label="Predict from (seconds)")
            frames = gr.Slider(1, 48, 16, step=1, label="Frames")
            futures = gr.Slider(
                1, 4, 1, step=1, label="Futures", info="Several are samples, of 5 steps unless you set more"
            )
            with gr.Accordion("Steps, seed and slow motion", open=False):
                steps = gr.Slider(1, 10, 1, step=1, label="Steps", info="1 is the best guess; more draw a sample")
                seed = gr.Number(0, label="Seed", precision=0, minimum=0, maximum=2**31)
                slow = gr.Slider(1, 4, 1, step=1, label="Slow motion")
        with gr.Column(scale=3):
            go, result = gr.Button("Predict", variant="primary", elem_id="predict"), _player("prediction")
    example.click(lambda: str(EXAMPLE_CLIP), None, video)
    video.change(moments, video, moment)
    inputs = [video, moment, frames, steps, futures, seed, slow]
    go.click(_handler(lambda *values: str(jobs.predict(*values))), inputs, result, api_name="predict")


def _drag_tab(jobs: Jobs, name: str, examples: dict[str, Path], job: Callable[..., Any], frames: int) -> None:
    """A canvas that runs `job` whenever its paths or settings change."""

    def choose(path: str | Path) -> tuple[Any, ...]:
        with _readable_errors():
            clip = jobs.read_end(path)
        return clip, show(clip.frames[-1]), None, gr.DownloadButton(interactive=False)

    def run(folder: Path, clip: Any, drawn: Any, *settings: Any) -> tuple[Any, Any]:
        if not drawn:
            return None, gr.DownloadButton(interactive=False)
        video, trajectories = job(folder, clip, drawn, *settings)
        return str(video), gr.DownloadButton(value=str(trajectories), interactive=True)

    first = jobs.read_end(next(iter(examples.values())))
    source = gr.State(first)
    with gr.Row():
        with gr.Column():
            canvas = drag_canvas(first.frames[-1], f"{name}-canvas")
            with gr.Row():
                upload = gr.UploadButton(
                    "Upload a photo" if name == "animate" else "Upload a clip",
                    size="sm",
                    min_width=90,
                    elem_id=f"{name}-upload",
                )
                buttons = {
                    path: gr.Button(f"Example: {label}", size="sm", min_width=90) for label, path in examples.items()
                }
        with gr.Column():
            result = _player(f"{name}-result")
            settings = [gr.Slider(2, 48, frames, step=1, label="Frames")]
            settings += [gr.Checkbox(label="Show flow and mask")] if name == "animate" else []
            download = gr.DownloadButton("Download the trajectories", interactive=False, size="sm")
    upload.upload(choose, upload, [source, canvas, result, download])
    for path, button in buttons.items():
        button.click(partial(choose, path), None, [source, canvas, result, download])
    triggers = [canvas.input, *(setting.change for setting in settings)]
    options = {"trigger_mode": "always_last", "show_progress": "minimal", "api_name": name}
    gr.on(triggers, _handler(run), [source, canvas, *settings], [result, download], **options)


def build() -> Any:
    jobs = Jobs()
    with gr.Blocks(title="cvf", analytics_enabled=False, delete_cache=(_CLEAN_EVERY, _KEEP_FOR)) as page:
        gr.Markdown("# cvf\nPredict how a video continues, or move part of a photo by dragging it.")
        with gr.Tab("Predict"):
            _predict_tab(jobs)
        with gr.Tab("Animate"):
            gr.Markdown("Drag to move something. Click to pin a point where it is.")
            _drag_tab(jobs, "animate", EXAMPLE_PHOTOS, jobs.animate, 24)
        with gr.Tab("Steer"):
            gr.Markdown("Drag on the clip's last frame. The rest of the scene carries on by itself.")
            _drag_tab(jobs, "steer", {"bunny": EXAMPLE_CLIP}, jobs.steer, 16)
        gr.Markdown(f"<small>{_FOOTER}</small>")
    return page.queue(max_size=32, default_concurrency_limit=1)


def launch(host: str | None = "127.0.0.1", port: int | None = None, **options: Any) -> Any:
    """Serve the demo. With `host=None` Gradio decides: loopback, except on a Space."""
    page = build()
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # nothing from a font server
    page.launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=_UPLOAD_LIMIT,
        allowed_paths=[str(EXAMPLE_CLIP)],
        enable_monitoring=False,
        run_history=False,
        ssr_mode=False,
        footer_links=[],
        theme=theme,
        **options,
    )
    return page
