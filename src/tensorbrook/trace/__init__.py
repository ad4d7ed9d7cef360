"""From Python functions to graphs, and the two plain ways to run a graph: on NumPy, or through dispatch again."""
