"""The text of `Function.explain()`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorbrook.compiler.report import Report
from tensorbrook.compiler.runner import Runner
from tensorbrook.function.concrete import ConcreteFunction


class Explanation(str):
    """Text that shows as itself in a notebook or at the prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def explain(name: str, traces: Sequence[ConcreteFunction], *, kernels: bool) -> Explanation:
    """What ran where, for each trace and each set of shapes that it was compiled for."""
    lines = [f"{name}: {_counted(len(traces), 'trace')}"]
    for number, trace in enumerate(traces, 1):
        lines.append(f"trace {number}: {name}({', '.join(map(str, trace.types))})")
        for subroutine in trace.subroutine.family():
            assert isinstance(subroutine.run, Runner)
            part = "" if subroutine is trace.subroutine else subroutine.graph.name
            for report in subroutine.run.reports():
                lines += _report_lines(part, report, kernels)
    return Explanation("\n".join(lines))


def _report_lines(part: str, report: Report, kernels: bool) -> Iterator[str]:
    heading = "".join(f"{text}: " for text in (part, report.shapes and f"for {report.shapes}") if text)
    native = sum(step.is_native for step in report.steps)
    hosted = f", and {_counted(len(report.steps) - native, 'step')} on NumPy" if native < len(report.steps) else ""
    yield f"  {heading}{_counted(native, 'native call')}{hosted}"
    for step in report.steps:
        yield f"    {'compiled' if step.is_native else 'NumPy'}: {step.summary}"
        if kernels or not step.is_native:
            yield from (f"      {detail}" for detail in step.details)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
