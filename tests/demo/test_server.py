from unittest import mock

import httpx
import numpy as np
import pytest
from helpers import encode, numbered, numbers, pan, texture
from PIL import Image

from cvf import CVFPipeline
from cvf.demo import forms, server
from cvf.demo.jobs import Jobs
from cvf.demo.sources import open_source


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, timeout=120) as client:
        yield client


def upload(client, path, name=None):
    return client.put("api/upload", params={"name": name or path.name}, content=path.read_bytes())


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.gif", "a.npy", "a.h264", "a.ts"])
def test_each_moment_of_each_kind_of_clip_is_its_frame(tmp_path, name):
    frames, path = numbered(25) * (5 if name == "a.mp4" else 1), tmp_path / name
    if name == "a.gif":
        first, *others = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=others, duration=40)
    elif name == "a.npy":
        np.save(path, frames)
    elif name == "a.avi":
        encode(path, frames, "mjpeg", "yuvj420p", rate=30)
    else:
        encode(path, frames, rate=30, qp="0")
    source = open_source(path, tmp_path / "copy.mp4")
    assert source.num_frames == len(frames)
    moment = source.moment(5, later=2)
    np.testing.assert_allclose(numbers([*moment.seen, *moment.later]), range(8), atol=1)
    assert len(source.moment(len(frames) - 2, later=5).later) == 1
    assert not source.moment(len(frames) - 1, later=5).later


def test_an_upload_stays_in_its_folder_until_it_has_been_unused_for_long(client, store, tmp_path):
    Image.fromarray(texture(32, 32)).save(tmp_path / "photo.png")
    name = upload(client, tmp_path / "photo.png", "../holiday/photo.png").json()["name"]
    store.sweep()
    assert len(list((store.root / name).rglob("*photo.png"))) == 1
    assert client.get(f"api/picture/{name}").is_success
    store.sweep(keep_for=0)
    assert not (store.root / name).exists()
    assert client.get(f"api/picture/{name}").status_code == 410


def test_refused_uploads_leave_nothing(client, store, tmp_path, monkeypatch):
    before = set(store.root.rglob("upload"))
    (path := tmp_path / "notes.jpg").write_text("not a photo")
    assert upload(client, path).status_code == 400
    assert client.post("gradio_api/upload", files={"files": path.read_bytes()}).status_code == 413
    monkeypatch.setattr(server, "UPLOAD_LIMIT", 5)
    assert upload(client, path).status_code == 413
    assert set(store.root.rglob("upload")) == before


@pytest.mark.parametrize("form", [{"frames": 2.5}, {"futures": 2.5}, {"frames": 1000}, {"seed": -1}])
def test_a_bad_setting_is_named(client, form):
    answer = client.put("api/run/predict", json={"source": "bunny"} | form)
    assert answer.status_code == 400
    assert answer.json()["detail"].startswith(f"{next(iter(form))}: ")


def test_a_long_edit_is_refused_at_once(client, tmp_path):
    path = encode(tmp_path / "long.mp4", pan(8, 32, 32), times=[0, *range(90_000, 90_280, 40)])
    answer = client.put("api/run/edit", json={"source": upload(client, path).json()["name"]})
    assert "edits up to 1,800 frames" in answer.json()["detail"]


def test_sam_has_done_its_work_before_a_drag_is_let_go(tiny_sam, tmp_path):
    animator = CVFPipeline.from_pretrained("cvf-drag-base", segmenter=tiny_sam)
    Image.fromarray(texture(300, 600)).save(tmp_path / "photo.png")
    jobs, source = Jobs(animator), open_source(tmp_path / "photo.png", tmp_path / "copy.mp4")
    sam, segmenter = animator.segmenter.sam, animator.segmenter
    with (
        mock.patch.object(sam, "get_image_embeddings", wraps=sam.get_image_embeddings) as encoded,
        mock.patch.object(segmenter, "outline", wraps=segmenter.outline) as outlined,
    ):
        jobs.prepare_drags(source)
        assert (encoded.call_count, outlined.call_count) == (1, 0)
        jobs.prepare_drags(source, [forms.Mark(points=[(0.5, 0.5), (0.51, 0.5)])])
        marks = [forms.Mark(points=[(0.5, 0.5), (0.6, 0.3)]), forms.Mark(tool="more", points=[(0.5, 0.5)])]
        jobs.animate(tmp_path, forms.Animate(marks=marks, frames=2), source)
        assert (encoded.call_count, outlined.call_count) == (1, 1)
