"""One row of the table of op examples. Each file in `examples/` lists its family's as `EXAMPLES`."""

import numpy as np


class Example:
    """`function(*inputs)` over the public API, which returns a tensor or a flat sequence of them.

    Inputs are NumPy arrays, and reach the function as tensors. Gradients are checked with floats widened to 64 bits,
    so the function should work for any float dtype, and the inputs should keep away from kinks.

    expect: the result, or a NumPy function of the inputs that gives it. Shapes must match, and so must dtypes, unless
        it is a Python value.
    order: how many orders of gradient to check: 2, 1 or 0.
    needs: what tracing must know of the inputs: "nothing", "rank" or "shape".
    tolerance: relative, and absolute too, for floats. By default it follows from the dtype.
    """

    def __init__(self, name, function, *inputs, expect, order=2, needs="nothing", tolerance=None):
        self.name, self.function, self.inputs = name, function, [np.asarray(x) for x in inputs]
        self.expect, self.needs, self.tolerance = expect, needs, tolerance
        self.order = order if any(x.dtype.kind in "fc" for x in self.inputs) else 0


class Draws:
    """Seeded inputs: float32 and int32, unless `dtype` says otherwise."""

    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)

    def normal(self, *shape, dtype=np.float32):
        return np.asarray(self._rng.normal(size=shape)).astype(dtype)

    def uniform(self, low, high, *shape, dtype=np.float32):
        return np.asarray(self._rng.uniform(low, high, shape)).astype(dtype)

    def integers(self, low, high, *shape, dtype=np.int32):
        return np.asarray(self._rng.integers(low, high, shape)).astype(dtype)

    def complex(self, *shape):
        return np.asarray(self.normal(*shape) + 1j * self.normal(*shape), np.complex64)

    def bools(self, *shape):
        return np.asarray(self._rng.random(shape) < 0.5)
