"""Graphs that run other graphs."""
