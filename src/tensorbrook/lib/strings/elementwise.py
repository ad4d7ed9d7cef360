"""Functions of each string alone. They all take ragged tensors too."""

from __future__ import annotations

import operator
from typing import Any

from tensorbrook.core import dtypes
from tensorbrook.core.convert import convert, first_dtype
from tensorbrook.core.overloads import unary_elementwise
from tensorbrook.core.tensor import Tensor
from tensorbrook.lib.strings.arguments import as_attribute, as_strings
from tensorbrook.ops.strings import buckets, editing, numerals, regex, scripts, unicode


@unary_elementwise
def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """The length of each string, in bytes or, for the unit "UTF8_CHAR", in characters."""
    return editing.string_length(as_strings(input), unit=as_attribute(unit, "unit"), name=name)


@unary_elementwise
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """Up to `len` bytes or characters from `pos`, which counts from the end if negative. All three broadcast."""
    strings, pos = as_strings(input), convert(pos, hint=first_dtype([pos, len]))
    return editing.substr(strings, pos, convert(len, hint=pos.dtype), unit=as_attribute(unit, "unit"), name=name)


@unary_elementwise
def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case. Letters beyond ASCII change only if `encoding` is "utf-8"."""
    return editing.string_lower(as_strings(input), encoding=as_attribute(encoding, "encoding"), name=name)


@unary_elementwise
def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case. Letters beyond ASCII change only if `encoding` is "utf-8"."""
    return editing.string_upper(as_strings(input), encoding=as_attribute(encoding, "encoding"), name=name)


@unary_elementwise
def strip(input: Any, name: str | None = None) -> Tensor:
    """Each string without the ASCII white space at its ends."""
    return editing.string_strip(as_strings(input), name=name)


@unary_elementwise
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether `pattern`, in RE2's syntax, matches the whole of each string."""
    if isinstance(pattern, str | bytes):
        return regex.static_regex_full_match(as_strings(input), pattern=as_attribute(pattern, "pattern"), name=name)
    return regex.regex_full_match(as_strings(input), pattern, name=name)


@unary_elementwise
def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Replace every match of an RE2 pattern, or only the first. In `rewrite`, `\0` to `\9` stand for its groups."""
    strings, everywhere = as_strings(input), bool(replace_global)
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        attrs = {"pattern": as_attribute(pattern, "pattern"), "rewrite": as_attribute(rewrite, "rewrite")}
        return regex.static_regex_replace(strings, replace_global=everywhere, name=name, **attrs)
    return regex.regex_replace(strings, pattern, rewrite, replace_global=everywhere, name=name)


@unary_elementwise
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Each element as text, as `printf` writes it: with %f, or %e if `scientific`, or %g if `shortest`.

    `fill` is a flag of `printf`, such as "0" to pad to `width` with zeros.
    """
    return numerals.as_string(
        convert(input),
        precision=operator.index(precision),
        scientific=bool(scientific),
        shortest=bool(shortest),
        width=operator.index(width),
        fill=as_attribute(fill, "fill"),
        name=name,
    )


@unary_elementwise
def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """The number that each string spells. One that spells none raises `InvalidArgumentError`."""
    return numerals.string_to_number(as_strings(input), out_type=dtypes.as_dtype(out_type), name=name)


@unary_elementwise
def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """The bucket of each string, by FarmHash."""
    return buckets.string_to_hash_bucket_fast(as_strings(input), num_buckets=operator.index(num_buckets), name=name)


@unary_elementwise
def to_hash_bucket_strong(input: Any, num_buckets: int, key: Any, name: str | None = None) -> Tensor:
    """The bucket of each string, by SipHash under a `key` of two integers, without which it can't be foreseen."""
    return buckets.string_to_hash_bucket_strong(
        as_strings(input), num_buckets=operator.index(num_buckets), key=tuple(map(operator.index, key)), name=name
    )


@unary_elementwise
def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """The bucket of each string, by TensorFlow's oldest hash."""
    return buckets.string_to_hash_bucket(as_strings(input), num_buckets=operator.index(num_buckets), name=name)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes, as uint8, that identify each slice of `data` along its first axis."""
    return buckets.fingerprint(data, method, name=name)


@unary_elementwise
def unicode_script(input: Any, name: str | None = None) -> Tensor:
    """The script of each code point, as ICU numbers them: 25 for Latin, say. It is -1 for what is no code point."""
    return scripts.unicode_script(convert(input, hint=dtypes.int32), name=name)


@unary_elementwise
def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = unicode.REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string as "UTF-8", "UTF-16-BE" or "UTF-32-BE". The other arguments are as for `unicode_decode`."""
    return unicode.unicode_transcode(
        as_strings(input),
        input_encoding=as_attribute(input_encoding, "input_encoding"),
        output_encoding=as_attribute(output_encoding, "output_encoding"),
        errors=as_attribute(errors, "errors"),
        replacement_char=operator.index(replacement_char),
        replace_control_characters=bool(replace_control_characters),
        name=name,
    )
