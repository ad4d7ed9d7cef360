"""Ops by name, for code that is loaded before they are defined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook.core.op import Op
    from tensorbrook.core.tensor import Tensor


class _Registry(Mapping[str, "Op"]):
    """Every op, by TensorFlow's name for it. A miss or a walk first defines the ops that are not yet loaded."""

    def __init__(self) -> None:
        self._defined: dict[str, Op] = {}
        self.load_all: Callable[[], None] = lambda: None  # the `ops` package supplies this

    def add(self, op: Op) -> None:
        """Register an op. In `late` the first to take a Python name keeps it, so loading more changes nothing."""
        if op.name in self._defined:
            raise ValueError(f"An op named {op.name} is already defined")
        self._defined[op.name] = op
        vars(late).setdefault(op.kernel.__name__, op)

    def __delitem__(self, name: str) -> None:
        del self._defined[name]

    def __getitem__(self, name: str) -> Op:
        if name not in self._defined:
            self.load_all()
        return self._defined[name]

    def __iter__(self) -> Iterator[str]:
        self.load_all()
        return iter(self._defined)

    def __len__(self) -> int:
        self.load_all()
        return len(self._defined)


class _LateOps:
    """`late.reshape` is the op whose kernel is named `reshape`."""

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        if not name.startswith("_"):
            REGISTRY.load_all()
        if name not in vars(self):
            raise AttributeError(f"No op named {name} has been defined")
        found: Callable[..., Tensor] = vars(self)[name]
        return found


REGISTRY = _Registry()
late = _LateOps()
