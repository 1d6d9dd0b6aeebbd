"""Autoencoders, denoisers and animators."""
