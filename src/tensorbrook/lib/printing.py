"""`tf.print`."""

from __future__ import annotations

import itertools
import pprint
import sys
from typing import Any

from tensorbrook.core import dtypes, nest
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.overloads import overloadable
from tensorbrook.core.tensor import Tensor
from tensorbrook.ops import printing
from tensorbrook.trace.editable import last_operation

_MARK = "\0"  # where a tensor goes: no repr has one


class _Gap:
    """Stands for a tensor in a nest. It is as wide as TensorFlow's, so that lines break in the same places."""

    def __repr__(self) -> str:
        return _MARK * 4


class Verbatim:
    """A string scalar to be printed without quotes, wherever it is in a nest."""

    def __init__(self, text: Tensor) -> None:
        self.text = text


@overloadable
def print_(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Any:
    """Print tensors, nests of them and Python values. In a `tf.function` it does so on each call, in program order.

    `output_stream` is `sys.stderr` (the default), `sys.stdout` or "file://PATH". Each axis shows `summarize` items at
    either end, or all for -1.
    """
    if len(inputs) == 1 and is_tensor_like(inputs[0]) and _is_text(tensor := convert(inputs[0])):
        text = tensor
    else:
        tensors = [x if isinstance(x, Verbatim) else convert(x) for x in nest.flatten(inputs) if _has_gap(x)]
        plain = sep + "".join(x for x in inputs if isinstance(x, str))
        marks = (f"{_MARK}{number}{_MARK}" for number in itertools.count())
        placeholder = next(mark for mark in marks if mark not in plain)
        template = sep.join(x if isinstance(x, str) else _template(x, placeholder) for x in inputs)
        text = _filled(template, placeholder, tensors, summarize)
    printing.print_.results(text, output_stream=_stream_name(output_stream), end=end, name=name)
    return last_operation()


def _has_gap(item: Any) -> bool:
    return is_tensor_like(item) or isinstance(item, Verbatim)


def _filled(template: str, placeholder: str, items: list[Any], summarize: int) -> Tensor:
    at = next((at for at, item in enumerate(items) if isinstance(item, Verbatim)), None)
    if at is None:
        return printing.string_format(items, template=template, placeholder=placeholder, summarize=summarize)
    *before, after = template.split(placeholder, at + 1)
    start = _filled(placeholder.join(before), placeholder, items[:at], summarize)
    verbatim: Tensor = items[at].text
    return start + verbatim + _filled(after, placeholder, items[at + 1 :], summarize)


def _is_text(tensor: Tensor) -> bool:
    return tensor.dtype is dtypes.string and tensor.dims == ()


def _template(value: Any, placeholder: str) -> str:
    with_gaps = nest.map_structure(lambda x: _Gap() if _has_gap(x) else x, value)
    return pprint.pformat(with_gaps).replace(repr(_Gap()), placeholder)


def _stream_name(stream: Any) -> str:
    if stream is sys.stdout or stream is sys.__stdout__:
        return "stdout"
    if stream in (None, sys.stderr, sys.__stderr__):
        return "stderr"
    if isinstance(stream, str) and stream.startswith(printing.FILE):
        return stream
    raise ValueError(f'`output_stream` must be sys.stdout, sys.stderr or "file://PATH", got {stream!r}')
