"""The totals of a recording, as text."""

from __future__ import annotations

import linecache
from collections import Counter
from collections.abc import Iterator

from tensorbrook.compiler.profile import Label
from tensorbrook.lib.profiler.recording import Recording


def table(recording: Recording, top: int | None) -> Iterator[str]:
    """The `top` slowest kernels, each over its source line. Alike ones, as in a stack of layers, share a row."""
    times: Counter[Label] = Counter()
    runs: Counter[Label] = Counter()
    for labels, (spent, counts) in recording.totals.copy().items():
        for label, time, count in zip(labels, spent.tolist(), counts.tolist(), strict=True):
            if count:
                times[label] += time
                runs[label] += count
    if not times:
        yield "No tf.function ran while profiling. Eager ops are not timed."
        return
    whole, shown = times.total(), times.most_common(top)
    heading = f"{'total ms':>10} {'share':>6} {'runs':>8} {'us a run':>10}  "
    yield f"{heading}kernel"
    for label, time in shown:
        each = f"{'in a loop':>19}" if label.in_loop else f"{runs[label]:8} {time / runs[label] / 1e3:10.1f}"
        yield f"{time / 1e6:10.3f} {time / whole:6.1%} {each}  {label.text}"
        if label.location:
            source = linecache.getline(label.location.file, label.location.line).strip()
            yield f"{'':{len(heading)}}  {label.place}  {source}".rstrip()
    if len(shown) < len(times):
        rest = whole - sum(time for _, time in shown)
        yield f"{rest / 1e6:10.3f} {rest / whole:6.1%} {'':19}  {len(times) - len(shown)} more"
    yield f"{whole / 1e6:10.3f} {1:6.1%} {'':19}  in all"
