"""Start and stop the demo."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvf.demo.jobs import Jobs
from cvf.demo.server import build_server
from cvf.demo.store import Store
from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.pipelines.defaults import load_animator

_SWEEP_EVERY = 60  # seconds


def launch(host: str | None = "127.0.0.1", port: int | None = None) -> None:
    """Serve the demo until the process is stopped. With `host=None` Gradio decides: loopback, except on a Space."""
    with temporary_store() as store, serving(store, load_animator(), host, port) as url:
        print(f"The demo is at {url}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(_SWEEP_EVERY)
            store.sweep()


@contextmanager
def temporary_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="cvf-demo-", ignore_cleanup_errors=True) as folder:
        yield Store(Path(folder))


@contextmanager
def serving(
    store: Store, animator: TrajectoryToVideoPipeline, host: str | None = "127.0.0.1", port: int | None = None
) -> Iterator[str]:
    """Serve from another thread, at the address that this gives."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # a Server takes no argument for it
    server = build_server(Jobs(animator), store)
    _, url, _ = server.launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=0,  # closes Gradio's own upload route, whose files would be outside the store
        enable_monitoring=False,
        run_history=False,
        ssr_mode=False,
        prevent_thread_lock=True,
        quiet=True,
    )
    try:
        yield url
    finally:
        server.get_blocks().close(verbose=False)
