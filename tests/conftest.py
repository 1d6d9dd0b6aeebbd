import os
import tempfile
import threading

import numpy as np
import pytest
from helpers import ROOT, moving_shape, python
from hypothesis import HealthCheck, settings
from mock_hub import TOKEN, MockHub

_scratch = tempfile.TemporaryDirectory()
os.environ |= {"HF_ASSETS_CACHE": f"{_scratch.name}/assets", "GRADIO_TEMP_DIR": f"{_scratch.name}/gradio"}
settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def _load(name):
    from cvf import CVFPipeline

    pipe = CVFPipeline.from_pretrained(name)
    pipe.set_progress_bar_config(disable=True)
    return pipe


@pytest.fixture(scope="session")
def predictor():
    return _load("cvf-predict-small")


@pytest.fixture(scope="session")
def animator():
    return _load("cvf-drag-small")


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder of twelve videos of moving shapes."""
    folder = tmp_path_factory.mktemp("shapes")
    for seed in range(12):
        np.save(folder / f"{seed}.npy", moving_shape(seed=seed))
    return folder


@pytest.fixture
def fails(capsys):
    """Run the command line, expect one line of error and a non-zero status, and return that line."""
    from cvf.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        assert stop.value.code
        message = stop.value.code if isinstance(stop.value.code, str) else capsys.readouterr().err.strip()
        assert "\n" not in message
        return message

    return run


@pytest.fixture
def hub(tmp_path):
    """A mock Hub. Its `run` starts Python in `tmp_path`, pointed at it."""
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path / "home")}
        settings |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": str(ROOT / "tests")}
        server.run = lambda *arguments, **more: python(*arguments, cwd=tmp_path, **settings | more)
        yield server
        server.shutdown()
