"""The ops of regular expressions. Each has a twin that takes its pattern as an attribute."""

from __future__ import annotations

from typing import Any

from tensorbrook.core import dtypes, shapes
from tensorbrook.core.op import Array, Mask, op
from tensorbrook.core.shapes import TensorType
from tensorbrook.ops.strings.elements import STRING, collected, encoded, listed, per_element
from tensorbrook.ops.strings.patterns import full_matches, replace


@per_element("StaticRegexFullMatch", dtypes.bool_)
def static_regex_full_match(input: Array, *, pattern: str) -> Mask:
    """Whether the pattern matches the whole of each string."""
    return collected(full_matches(encoded(pattern), listed(input)), input.shape, bool)


@op("RegexFullMatch", STRING)
def regex_full_match(input: Array, pattern: Array) -> Mask:
    """Whether the pattern matches the whole of each string."""
    return collected(full_matches(pattern.item(), listed(input)), input.shape, bool)


@regex_full_match.shape_rule
def regex_full_match_shape(input: TensorType, pattern: TensorType) -> TensorType:
    shapes.with_rank(pattern.dims, 0, "pattern")
    return TensorType(dtypes.bool_, input.dims)


@per_element("StaticRegexReplace")
def static_regex_replace(input: Array, *, pattern: str, rewrite: str, replace_global: bool = True) -> Array:
    """Each string with every match, or only the first, replaced by `rewrite`."""
    return collected(replace(encoded(pattern), encoded(rewrite), listed(input), replace_global), input.shape)


@op("RegexReplace", STRING)
def regex_replace(input: Array, pattern: Array, rewrite: Array, *, replace_global: bool = True) -> Array:
    """Each string with every match, or only the first, replaced by `rewrite`."""
    return collected(replace(pattern.item(), rewrite.item(), listed(input), replace_global), input.shape)


@regex_replace.shape_rule
def regex_replace_shape(input: TensorType, pattern: TensorType, rewrite: TensorType, **attrs: Any) -> TensorType:
    shapes.with_rank(pattern.dims, 0, "pattern")
    shapes.with_rank(rewrite.dims, 0, "rewrite")
    return input
