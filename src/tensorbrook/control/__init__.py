"""Graphs that run other graphs."""

from tensorbrook.control import gradients as gradients  # gives the loops and branches their gradients
from tensorbrook.control import tangents as tangents
