"""Videos on disk, their cache, and training examples."""
