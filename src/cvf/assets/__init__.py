"""Openly licensed example media; NOTICE has the credits."""

from pathlib import Path

EXAMPLE_CLIP = Path(__file__).with_name("bunny.mp4")
EXAMPLE_PHOTOS = {name: Path(__file__).with_name(f"{name}.jpg") for name in ("flower", "rocket", "cat")}
