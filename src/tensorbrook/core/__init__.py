"""Data that every layer shares: dtypes, shapes, tensors, graphs, the op registry and dispatch."""
