"""From file to file: make a video longer, smoother or slower."""
