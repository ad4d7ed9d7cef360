"""Contractions of labelled axes, composed of transposes, reshapes and matrix products."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorbrook.core import shapes
from tensorbrook.core.convert import to_static
from tensorbrook.core.dispatch import refusal_like_an_op
from tensorbrook.core.late import late
from tensorbrook.core.shapes import Dim
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.arrays import broadcast_dynamic_shape
from tensorbrook.lib.indexing import boolean_mask, gather
from tensorbrook.lib.products import convert_alike, matmul
from tensorbrook.ops import shaping
from tensorbrook.ops.statics import Size, as_int32, as_tuple, joined, product

Labels: TypeAlias = tuple[Hashable, ...]  # letters; and, for the axes of an ellipsis, numbers counted from its end

_SUBSCRIPT = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_TYPICAL_SIZE = 64  # stands for an unknown dimension when the order of products is chosen


class _Term(NamedTuple):
    """A tensor with a label for each axis."""

    tensor: Tensor
    labels: Labels

    def sizes(self, labels: Labels) -> list[Size]:
        dims = shapes.with_rank(self.tensor.dims, len(self.labels), "an operand")
        axes = map(self.labels.index, labels)
        return [shaping.shape(self.tensor)[axis] if (dim := dims[axis]) is None else dim for axis in axes]

    def ordered(self, labels: Labels) -> Tensor:
        perm = tuple(map(self.labels.index, labels))
        return self.tensor if labels == self.labels else shaping.transpose(self.tensor, perm)

    def summed_to(self, kept: Collection[Hashable]) -> _Term:
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in kept)
        return _Term(late.sum_(self.tensor, axes), _among(self.labels, kept)) if axes else self

    def as_matrices(self, batch: Labels, rows: Labels, columns: Labels) -> tuple[Tensor, bool]:
        """A stack of matrices, and whether they are transposed: a product reads those without a copy."""
        flipped = bool(rows and columns) and self.labels[-1] in rows
        first, second = (columns, rows) if flipped else (rows, columns)
        shape = (*self.sizes(batch), math.prod(self.sizes(first)), math.prod(self.sizes(second)))
        tensor = self.ordered(batch + first + second)
        return (tensor if len(first) == len(second) == 1 else shaping.reshape(tensor, shape)), flipped


def _among(labels: Labels, kept: Collection[Hashable]) -> Labels:
    return tuple(label for label in labels if label in kept)


def _multiply(a: _Term, b: _Term, kept: Collection[Hashable]) -> _Term:
    """The product of two terms, summed over every label that is not kept."""
    a, b = a.summed_to({*kept, *b.labels}), b.summed_to({*kept, *a.labels})
    shared = _among(a.labels, b.labels)
    batch, summed = _among(shared, kept), _among(shared, {*shared} - {*kept})
    rows, columns = (_among(term.labels, {*term.labels} - {*shared}) for term in (a, b))
    (left, flip_left), (right, flip_right) = a.as_matrices(batch, rows, summed), b.as_matrices(batch, summed, columns)
    result = matmul(left, right, flip_left, flip_right)
    if len(rows) != 1 or len(columns) != 1:
        leading = _Term(result, (*batch, None, None)).sizes(batch)
        result = shaping.reshape(result, (*leading, *a.sizes(rows), *b.sizes(columns)))
    return _Term(result, batch + rows + columns)


def _diagonal(term: _Term) -> _Term:
    """The term with one axis for each label, along which all the axes that had the label move together."""
    for label, count in Counter(term.labels).items():
        if count > 1:
            others = tuple(axis for axis, other in enumerate(term.labels) if other != label)
            repeated = tuple(axis for axis, other in enumerate(term.labels) if other == label)
            *leading, size = _Term(term.tensor, tuple(range(len(term.labels)))).sizes(others + repeated[:1])
            flat = shaping.reshape(shaping.transpose(term.tensor, others + repeated), (*leading, size**count))
            step = sum(size**power for power in range(count))
            term = _Term(flat[..., ::step], (*(term.labels[axis] for axis in others), label))
    return term


def _split(subscript: str, equation: str) -> tuple[str, bool, str]:
    match = _SUBSCRIPT.fullmatch(subscript)
    if match is None:
        raise ValueError(f"einsum: a subscript is letters and at most one `...`, got {subscript!r} in {equation!r}")
    return match[1], bool(match[2]), match[3]


def _label(tensor: Tensor, subscript: str, equation: str) -> _Term:
    before, has_ellipsis, after = _split(subscript, equation)
    if tensor.dims is None:
        tensor = shaping.ensure_shape(tensor, shape=(None,) * len(before + after))
    extra = len(tensor.dims or ()) - len(before + after)
    if extra < 0 or (extra and not has_ellipsis):
        raise refusal_like_an_op(f"einsum: the subscript {subscript!r} does not fit an operand of shape {tensor.shape}")
    return _Term(tensor, (*before, *range(-extra, 0), *after))


def _output_labels(terms: Sequence[_Term], subscript: str | None, equation: str) -> Labels:
    counts = Counter(label for term in terms for label in term.labels)
    ellipsis = sorted(label for label in counts if isinstance(label, int))
    if subscript is None:
        return (*ellipsis, *sorted(label for label in counts if isinstance(label, str) and counts[label] == 1))
    before, has_ellipsis, after = _split(subscript, equation)
    if len(set(before + after)) < len(before + after) or not counts.keys() >= set(before + after):
        raise ValueError(f"einsum: each output label must be in an input, and appear only once; got {equation!r}")
    if ellipsis and not has_ellipsis:
        raise refusal_like_an_op(
            f"einsum: the output needs a `...` for the axes that the inputs' stand for, got {equation!r}"
        )
    return (*before, *ellipsis, *after)


def _known_sizes(terms: Sequence[_Term], caller: str) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {}
    for term in terms:
        dims: Sequence[Dim] = term.tensor.dims or ()
        for label, dim in zip(term.labels, dims, strict=False):
            if dim is not None and sizes.setdefault(label, dim) != dim and not isinstance(label, int):
                given = " and ".join(shapes.show(term.tensor.dims) for term in terms)
                raise refusal_like_an_op(
                    f"{caller}: axis {label} has both size {sizes[label]} and size {dim}, in shapes {given}"
                )
    return sizes


def einsum(equation: str, *inputs: Any, name: str | None = None, optimize: str = "greedy") -> Tensor:
    """The sum of products that `equation` describes, such as `"...ij,...jk->...ik"`.

    Operands are multiplied two at a time, the pair with the smallest product first, for every `optimize`.
    """
    if optimize not in ("optimal", "greedy", "branch-2", "branch-all", "auto"):
        raise ValueError(f"einsum: there is no strategy {optimize!r}")
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    subscripts = given.split(",")
    if len(subscripts) != len(inputs):
        raise ValueError(f"einsum: {equation!r} has {len(subscripts)} inputs, got {len(inputs)}")
    tensors = list(convert_alike(*inputs))
    if any(x.dims is None and "..." in subscript for x, subscript in zip(tensors, subscripts, strict=True)):
        return _named(_with_one_batch_axis(equation, tensors, subscripts, wanted if arrow else "..."), name)
    terms = list(map(_label, tensors, subscripts, itertools.repeat(equation)))
    output, sizes = _output_labels(terms, wanted if arrow else None, equation), _known_sizes(terms, "einsum")
    terms = list(map(_diagonal, terms))

    def kept_after(pair: tuple[int, int]) -> set[Hashable]:
        return {*output, *(label for at, term in enumerate(terms) if at not in pair for label in term.labels)}

    def product_size(pair: tuple[int, int]) -> int:
        labels = kept_after(pair) & {label for at in pair for label in terms[at].labels}
        return math.prod(sizes.get(label, _TYPICAL_SIZE) for label in labels)

    while len(terms) > 1:
        first, second = pair = min(itertools.combinations(range(len(terms)), 2), key=product_size)
        terms[first] = _multiply(terms[first], terms[second], kept_after(pair))
        del terms[second]
    result = terms[0].summed_to(output).ordered(output)
    result.set_shape([sizes.get(label) if isinstance(label, str) else None for label in output])
    return _named(result, name)


def _with_one_batch_axis(equation: str, tensors: list[Tensor], subscripts: Sequence[str], output: str) -> Tensor:
    """For unknown ranks: the axes that `...` stands for are broadcast and flattened, and restored in the result."""
    parts = {}
    for at, subscript in enumerate(subscripts):
        before, has_ellipsis, after = _split(subscript, equation)
        if has_ellipsis:
            shape = shaping.shape(tensors[at])
            lead, tail = ([shape[axis] for axis in axes] for axes in (range(len(before)), range(-len(after), 0)))
            parts[at] = lead, shape[len(before) : -len(after) or None], tail
    batch = functools.reduce(broadcast_dynamic_shape, (middle for _, middle, _ in parts.values()))
    for at, (lead, middle, tail) in parts.items():
        ones = late.ones_like(batch)[shaping.size(middle) :]
        aligned = shaping.reshape(tensors[at], joined(lead, ones, middle, tail))
        whole = shaping.broadcast_to(aligned, joined(lead, batch, tail))
        tensors[at] = shaping.reshape(whole, (*lead, product(batch), *tail))
    shape, axis = shaping.shape(result := einsum(equation, *tensors)), output.index("...")
    return shaping.reshape(result, joined(shape[:axis], batch, shape[axis + 1 :]))


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """The sum of products over pairs of axes: the last `axes` of `a` and the first of `b`, or those in two lists."""
    a, b = convert_alike(a, b)
    axes = to_static(axes)
    if isinstance(axes, Tensor) and (known := getattr(axes, "constant", None)) is not None:
        axes = to_static(known)
    if a.dims is None or b.dims is None or isinstance(axes, Tensor):
        return _named(_tensordot_of_any_rank(a, b, axes), name)
    if isinstance(axes, int):
        if not 0 <= axes <= min(len(a.dims), len(b.dims)):
            raise ValueError(f"tensordot cannot sum over {axes} axes of shapes {a.shape} and {b.shape}")
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    if len(axes) != 2 or len(as_tuple(axes[0])) != len(as_tuple(axes[1])):
        raise ValueError(f"tensordot needs a number, or two lists of axes of equal length; got {axes}")
    left, right = (_paired(x, side, as_tuple(chosen)) for x, side, chosen in zip((a, b), "ab", axes, strict=True))
    _known_sizes([left, right], "tensordot")
    return _named(_multiply(left, right, {*left.labels} ^ {*right.labels}).tensor, name)


def _tensordot_of_any_rank(a: Tensor, b: Tensor, axes: Any) -> Tensor:
    if isinstance(axes, int) or (isinstance(axes, Tensor) and axes.dims == ()):
        axes = late.range_(-axes, 0, 1), late.range_(0, axes, 1)
    matrices, free_shapes = [], []
    for x, chosen in ((a, axes[0]), (b, axes[1])):
        rank, shape = shaping.rank(x), shaping.shape(x)
        every, summed = late.range_(0, rank, 1), shaping.reshape(as_int32(chosen), (-1,)) % rank
        free = boolean_mask(every, late.all_(every[:, None] != summed, 1))
        free_shapes.append(gather(shape, free))
        flat = product(free_shapes[-1]), product(gather(shape, summed))
        matrices.append(shaping.reshape(shaping.transpose(x, joined(free, summed)), flat))
    return shaping.reshape(matmul(matrices[0], matrices[1], transpose_b=True), joined(*free_shapes))


def _paired(x: Tensor, side: str, axes: Sequence[int]) -> _Term:
    rank = len(x.dims or ())
    if any(not -rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise refusal_like_an_op(
            f"tensordot: {list(axes)} are not distinct axes of `{side}`, which has shape {x.shape}"
        )
    pairs = {axis % rank: f"pair {number}" for number, axis in enumerate(axes)}
    return _Term(x, tuple(pairs.get(axis, f"{side}{axis}") for axis in range(rank)))


def _named(x: Tensor, name: str | None) -> Tensor:
    return x if name is None else shaping.identity(x, name=name)
