"""`tf.train.ExponentialMovingAverage`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert
from tensorbrook.lib.math.casts import cast
from tensorbrook.ops.comparison import minimum
from tensorbrook.variables import Variable


class ExponentialMovingAverage:
    """Keeps a moving average of each of some variables. With `num_updates`, the early averages follow more closely."""

    def __init__(
        self, decay: Any, num_updates: Any = None, zero_debias: bool = False, name: str = "ExponentialMovingAverage"
    ) -> None:
        if zero_debias:
            raise NotImplementedError("`zero_debias` is not supported: it concerns averages of tensors, not variables")
        self._decay, self._num_updates, self.name = decay, num_updates, name
        self._averages: dict[int, tuple[Any, Variable]] = {}

    def apply(self, var_list: Iterable[Any]) -> None:
        """Move each variable's average towards its value. An average starts as the value."""
        decay = cast(self._decay, dtypes.float32)
        if self._num_updates is not None:
            updates = cast(self._num_updates, dtypes.float32)
            decay = minimum(decay, (1 + updates) / (10 + updates))
        for variable in var_list:
            if not hasattr(variable, "assign") or not dtypes.as_dtype(variable.dtype).is_floating:
                raise TypeError(f"Only floating-point variables can be averaged, got {variable!r}")
            if id(variable) not in self._averages:
                start = Variable(lambda x=variable: convert(x), trainable=False, name=self.average_name(variable))
                self._averages[id(variable)] = variable, start
            average = self._averages[id(variable)][1]
            average.assign_sub((average - variable) * cast(1 - decay, average.dtype))

    def average(self, var: Any) -> Variable | None:
        """The average of a variable, or None before the first `apply` to it."""
        return self._averages.get(id(var), (None, None))[1]

    def average_name(self, var: Any) -> str:
        """The name of a variable's average."""
        return f"{var.name.removesuffix(':0')}/{self.name}"
