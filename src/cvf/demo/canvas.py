"""A picture to drag on, with mouse or touch."""

import base64
import io
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from cvf.trajectories import check_trajectories

_MAX_PATHS, _MAX_POINTS, _EVEN_POINTS = 64, 4096, 33
_HTML = """<canvas aria-label="Drag to move a point, or click to pin it"></canvas>
<div><button class="undo">Undo</button><button class="clear">Clear</button></div>"""
_CSS = """canvas { display: block; max-width: 100%; max-height: 70vh; margin: auto; border-radius: 6px;
    touch-action: none; cursor: crosshair; }
div { display: flex; gap: 8px; margin-top: 8px; }
button { flex: 1; margin: 0 !important; padding: 6px;
    border-radius: 6px; background: var(--button-secondary-background-fill); }"""


def drag_canvas(image: np.ndarray, elem_id: str) -> Any:
    """Its value is the list of drawn paths, and it fires `input` when the pointer is released."""
    script = Path(__file__).with_name("canvas.js").read_text("utf-8")
    return gr.HTML([], html_template=_HTML, css_template=_CSS, js_on_load=script, image=_url(image), elem_id=elem_id)


def show(image: np.ndarray) -> Any:
    """The update that puts `image` on a canvas, without paths."""
    return gr.HTML([], image=_url(image))


def to_trajectories(drawn: Any, image: np.ndarray) -> list[np.ndarray]:
    """A canvas's value in the pixels of `image`, at an even speed. It comes from a browser, so it is checked."""
    size = np.array(image.shape[1::-1])
    trajectories = []
    paths = check_trajectories(drawn)
    if len(paths) > _MAX_PATHS or any(len(path) > _MAX_POINTS for path in paths):
        raise ValueError(f"the demo takes up to {_MAX_PATHS} paths of {_MAX_POINTS} points")
    for path in paths:
        points = path * size - 0.5
        points[0] = points[0].clip(0, size - 1)
        along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
        even = np.linspace(0, along[-1], _EVEN_POINTS if len(points) > 1 else 1)
        trajectories.append(np.stack([np.interp(even, along, axis) for axis in points.T], 1).round(2))
    return trajectories


def _url(image: np.ndarray) -> str:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
