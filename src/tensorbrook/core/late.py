"""Ops by their Python names, for code that is loaded before they are defined."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook.core.tensor import Tensor


class _LateOps:
    """`late.reshape` is the op whose kernel is named `reshape`. Defining an op adds it here."""

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        raise AttributeError(f"No op named {name} has been defined")


late = _LateOps()
