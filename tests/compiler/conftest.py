import pytest

from tensorbrook.backends.cpu import jit, program, steps
from tensorbrook.backends.cpu.task import Task


@pytest.fixture
def compiled_for(monkeypatch):
    """Has every program that is built compile for a second target too, and gives the object files by their code."""

    def start(target):
        images = {}

        def steps_for(kernels, host):
            for step in steps.steps_for(kernels, target):
                if isinstance(step, Task) and step.code not in images:
                    images[step.code] = jit.compile_object(step.code, target)
            return steps.steps_for(kernels, host)

        monkeypatch.setattr(program, "steps_for", steps_for)
        return images

    return start
