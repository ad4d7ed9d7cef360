"""Derivatives: the tape, and the reverse-mode derivative of a whole graph."""
