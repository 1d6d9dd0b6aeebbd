"""Checkpoints on disk: where they are, their format, their cards, and loading and saving them."""
