"""Graphs that users build, inspect and edit by hand, and the rest of TensorFlow 1: sessions, scopes and optimisers."""
