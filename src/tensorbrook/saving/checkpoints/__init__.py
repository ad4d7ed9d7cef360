"""Checkpoints in TensorFlow's own format."""
