"""Run the demo from a checkout, or as a Space."""

from cvf.demo.app import launch
from cvf.reporting import one_line_errors

if __name__ == "__main__":
    with one_line_errors():
        launch(host=None)
