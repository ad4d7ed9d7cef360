"""`tf.test.Benchmark`."""

from __future__ import annotations

import inspect
import statistics
import time
from typing import Any

from tensorbrook.graphs.testing.case import TestCase


class Benchmark:
    """A base class for benchmarks, which report what they measure on the standard output."""

    def evaluate(self, tensors: Any) -> Any:
        """The NumPy values of a nest of tensors."""
        return TestCase().evaluate(tensors)

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: dict[str, Any] | None = None,
        name: str | None = None,
        metrics: list[dict[str, Any]] | None = None,
    ) -> None:
        """Print one result, by default under the name of the outermost method of this object that is running."""
        methods = [x.function for x in inspect.stack(0) if x.frame.f_locals.get("self") is self]
        figures = {"iters": iters, "cpu_time": cpu_time, "wall_time": wall_time, "throughput": throughput}
        figures |= (extras or {}) | {metric["name"]: metric["value"] for metric in metrics or ()}
        shown = ", ".join(f"{key}: {value}" for key, value in figures.items() if value is not None)
        print(f"{type(self).__name__}.{name or methods[-1]}  {shown}")

    def run_op_benchmark(
        self,
        sess: Any,
        op_or_tensor: Any,
        feed_dict: Any = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        *,
        name: str | None = None,
        extras: dict[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Report and return the median time that a session takes to run something that handles `mbs` megabytes."""
        times = []
        for _ in range(burn_iters + min_iters):
            start = time.perf_counter()
            sess.run(op_or_tensor, feed_dict=feed_dict)
            times.append(time.perf_counter() - start)
        median = statistics.median(times[burn_iters:])
        result = {"iters": min_iters, "wall_time": median, "throughput": mbs / median, "extras": extras, "name": name}
        self.report_benchmark(**result)  # type: ignore[arg-type]
        return result
