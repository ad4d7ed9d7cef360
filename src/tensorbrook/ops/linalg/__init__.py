"""Ops on stacks of matrices, which are the last two axes. LAPACK does the arithmetic, through NumPy and SciPy."""
