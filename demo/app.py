"""Run the demo from a checkout, or as a Space."""

from cvf.demo.app import launch

if __name__ == "__main__":
    launch(host=None)
