"""The routes that the page calls."""

import asyncio
import hashlib
import io
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from PIL import Image
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from cvf.assets import EXAMPLE_CLIP, EXAMPLE_PHOTOS
from cvf.demo import forms
from cvf.demo.digits import FIRST_DIGITS
from cvf.demo.jobs import Jobs
from cvf.demo.marks import BRUSH
from cvf.demo.results import Result
from cvf.demo.sources import MAX_SIDE, Source, open_source
from cvf.demo.store import Store
from cvf.reporting import BAD_INPUT, one_line

UPLOAD_LIMIT = 100 * 10**6  # bytes
_MOST_WAITING = 32
_PAGE = Path(__file__).with_name("page")
_FORMS: dict[str, type[forms.Form]] = {
    "animate": forms.Animate,
    "predict": forms.Predict,
    "steer": forms.Steer,
    "edit": forms.Edit,
    "digits": forms.Digits,
}
_OPENING = forms.Animate(source="flower", marks=[forms.Mark(points=[(0.48, 0.52), (0.58, 0.44), (0.7, 0.42)])])
_Value = TypeVar("_Value")


class _Queue:
    """Runs one job at a time, and drops those whose page has moved on."""

    def __init__(self) -> None:
        self._turn, self._waiting = asyncio.Lock(), 0

    async def run(self, request: Request, job: Callable[[], _Value]) -> _Value:
        if self._waiting >= _MOST_WAITING:
            raise HTTPException(429, "The demo is busy: try again in a moment")
        self._waiting += 1
        try:
            async with self._turn:
                if await request.is_disconnected():
                    raise ClientDisconnect
                return await run_in_threadpool(job)
        finally:
            self._waiting -= 1


class _Routes:
    def __init__(self, jobs: Jobs, store: Store) -> None:
        self.jobs, self.store = jobs, store
        examples = EXAMPLE_PHOTOS | {"bunny": EXAMPLE_CLIP}
        self.examples = {name: open_source(path, store.root / f"{name}.mp4") for name, path in examples.items()}
        self.queue, self.edit_queue = _Queue(), _Queue()  # an edit takes too long for drags to wait behind it
        self._result("animate", _OPENING)

    def setup(self) -> dict[str, Any]:
        return {
            "fields": {tab: form.model_json_schema()["properties"] for tab, form in _FORMS.items()},
            "examples": {name: _described(name, source) for name, source in self.examples.items()},
            "photos": list(EXAMPLE_PHOTOS),
            "opening": _OPENING,
            "first_digits": FIRST_DIGITS,
            "has_sam": self.jobs.animator.segmenter is not None,
            "upload_limit": UPLOAD_LIMIT,
            "max_side": MAX_SIDE,
            "brush": BRUSH,
        }

    async def upload(self, request: Request, name: str) -> dict[str, Any]:
        with self.store.new_folder() as folder:
            # Its suffix may say how to read it, and messages call it by its name.
            path = folder / "upload" / (re.sub(r"[^\w .()-]", "_", name)[-60:].strip(". ") or "upload")
            path.parent.mkdir()
            with path.open("wb") as file:
                async for chunk in request.stream():
                    if file.tell() + len(chunk) > UPLOAD_LIMIT:
                        raise HTTPException(413, f"The demo takes files of up to {UPLOAD_LIMIT // 10**6} MB")
                    file.write(chunk)
            source = await self.queue.run(request, lambda: open_source(path, folder / "copy.mp4"))
        self.store.keep(folder, source)
        return _described(folder.name, source)

    def picture(self, source: str, frame: int | None = None) -> Response:
        Image.fromarray(self._source(source).picture(frame)).save(file := io.BytesIO(), "JPEG", quality=90)
        return Response(file.getvalue(), media_type="image/jpeg")

    async def prepare(self, request: Request) -> None:
        form = forms.Dragged.model_validate_json(await request.body())
        await self.queue.run(request, lambda: self.jobs.prepare_drags(self._source(form.source), form.marks))

    async def run(self, request: Request, tab: str) -> dict[str, Any]:
        if tab not in _FORMS:
            raise HTTPException(404)
        form = _FORMS[tab].model_validate_json(await request.body())
        name, queue = _result_name(tab, form), self.edit_queue if tab == "edit" else self.queue
        # The opening, an undo and a request that was cut off have been made before, and need not wait.
        result = self.store.find(name, Result) or await queue.run(request, lambda: self._result(tab, form))
        return asdict(result) | {"folder": f"results/{name}/"}

    def result_file(self, name: str, file: str) -> Response:
        result = self.store.find(name, Result)
        if result is None or file not in (result.video, result.download, result.outlines, result.trajectories):
            raise HTTPException(404, "The server no longer has this result: try again")
        return FileResponse(self.store.root / name / file)

    def _source(self, name: str) -> Source:
        if source := self.examples.get(name) or self.store.find(name, Source):
            return source
        raise HTTPException(410, "The server no longer has this file: upload it again")

    def _result(self, tab: str, form: forms.Form) -> Result:
        name = _result_name(tab, form)
        if (result := self.store.find(name, Result)) is None:
            source = None if tab == "digits" else self._source(form.source)
            with self.store.new_folder(name) as folder:
                result = getattr(self.jobs, tab)(folder, form, source)
            self.store.keep(folder, result)
        return result

    def refuse(self, request: Request, error: Exception) -> Response:
        message = one_line(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            message = f"{' '.join(map(str, first['loc'])) or 'the request'}: {first['msg']}"
        return JSONResponse({"detail": self.store.without_folders(message)}, 400)


def _result_name(tab: str, form: forms.Form) -> str:
    return hashlib.sha256(f"{tab} {form.model_dump_json()}".encode()).hexdigest()


def _described(name: str, source: Source) -> dict[str, Any]:
    return {"name": name, "num_frames": source.num_frames, "fps": float(source.fps)}


def build_server(jobs: Jobs, store: Store) -> Any:
    routes = _Routes(jobs, store)
    server = gr.Server(title="cvf", openapi_url=None)
    server.add_api_route("/", lambda: FileResponse(_PAGE / "index.html"), methods=["GET", "HEAD"])
    server.mount("/page", StaticFiles(directory=_PAGE))
    server.get("/results/{name}/{file}")(routes.result_file)
    server.get("/api/setup")(routes.setup)
    server.put("/api/upload")(routes.upload)
    server.get("/api/picture/{source}")(routes.picture)
    server.put("/api/prepare")(routes.prepare)
    server.put("/api/run/{tab}")(routes.run)
    for kind in (*BAD_INPUT, ClientDisconnect):
        server.add_exception_handler(kind, routes.refuse)
    return server
