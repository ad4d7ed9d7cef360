"""Solving by iteration."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook.control.loops import while_loop
from tensorbrook.core.convert import convert
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.creation import zeros_like
from tensorbrook.lib.linalg.operators.base import LinearOperator
from tensorbrook.lib.math.arithmetic import divide_no_nan
from tensorbrook.lib.math.casts import conj
from tensorbrook.lib.math.reductions import reduce_any, reduce_sum


class CGState(NamedTuple):
    """The number of steps, the solution, the residual, the direction, and the residual's preconditioned square."""

    i: Tensor
    x: Tensor
    r: Tensor
    p: Tensor
    gamma: Tensor


def _dot(x: Tensor, y: Tensor) -> Tensor:
    return reduce_sum(conj(x) * y, -1)


def conjugate_gradient(
    operator: LinearOperator,
    rhs: Any,
    preconditioner: LinearOperator | None = None,
    x: Any = None,
    tol: Any = 1e-5,
    max_iter: Any = 20,
    name: str = "conjugate_gradient",
) -> CGState:
    """Solve `operator @ x = rhs` for vectors, from a guess at x, until each residual is within `tol` times its rhs.

    The `preconditioner` is roughly the operator's inverse.
    """
    if not (operator.is_self_adjoint and operator.is_positive_definite):
        raise ValueError("The operator must be self-adjoint and positive definite")
    rhs = convert(rhs)
    limit = tol * tol * abs(_dot(rhs, rhs))

    def improved(r: Tensor) -> Tensor:
        return r if preconditioner is None else convert(preconditioner.matvec(r))

    def goes_on(state: CGState) -> Tensor:
        return convert((state.i < max_iter) & reduce_any(abs(_dot(state.r, state.r)) > limit))

    def step(state: CGState) -> list[CGState]:
        image = operator.matvec(state.p)
        stride = divide_no_nan(state.gamma, _dot(state.p, image))[..., None]  # a system already solved stays so
        r = state.r - stride * image
        gamma = _dot(r, q := improved(r))
        p = q + divide_no_nan(gamma, state.gamma)[..., None] * state.p
        return [CGState(state.i + 1, state.x + stride * state.p, r, p, gamma)]

    guess = zeros_like(rhs) if x is None else convert(x)
    p = improved(r := rhs - operator.matvec(guess))
    zero = zeros_like(p)  # which has the whole batch shape
    final: CGState = while_loop(goes_on, step, [CGState(convert(0), guess + zero, r + zero, p, _dot(r, p))])[0]
    return final
