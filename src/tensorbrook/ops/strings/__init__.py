"""Ops on strings. A string tensor is an object array of `bytes`."""
