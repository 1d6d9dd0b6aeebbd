import pytest
from training_helpers import QUICK, run_script


@pytest.fixture
def train(shapes):
    def run(script, folder, *options):
        run_script(f"train_{script}.py", "--data", shapes, "--output_dir", folder, *QUICK, *options)
        return folder

    return run
