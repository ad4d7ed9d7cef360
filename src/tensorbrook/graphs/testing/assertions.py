"""The assertions of `tf.test.TestCase`."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from absl.testing import absltest

from tensorbrook.core import dtypes, nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.errors import InvalidArgumentError, OpError
from tensorbrook.core.operators import Operators
from tensorbrook.core.tensor import NDArray
from tensorbrook.lib.ragged.tensor import RaggedTensor

_SHOWN = 6  # elements that a failure lists


class Assertions(absltest.TestCase):
    """Assertions that take tensors, variables, arrays and Python values alike."""

    def evaluate(self, tensors: Any) -> Any:
        """The values of a nest of tensors."""
        raise NotImplementedError

    def _array(self, value: Any) -> NDArray:
        if any(isinstance(x, Operators | CompositeTensor) for x in nest.flatten(value)):
            value = nest.map_structure(lambda x: self.evaluate(x) if isinstance(x, Operators) else x, value)
        array = np.asarray(value)
        return array.astype(np.float32) if array.dtype == dtypes.bfloat16.numpy else array

    def _rows(self, value: Any) -> Any:
        """Nested lists, which need not be rectangular."""
        if isinstance(value, RaggedTensor):
            return self.evaluate(value).to_list()
        if isinstance(value, list | tuple):
            return [self._rows(x) for x in value]
        return value.to_list() if hasattr(value, "to_list") else _as_bytes(self._array(value)).tolist()

    def _require(self, holds: Any, claim: str, msg: Any, **arrays: NDArray) -> None:
        """Fail unless every element of `holds` is true, showing those of `arrays` for which it is not."""
        wrong = ~np.asarray(holds, bool)
        if wrong.any():
            lines = [f"{np.count_nonzero(wrong)} of {wrong.size} elements are not {claim}"]
            for index in map(tuple, np.argwhere(wrong)[:_SHOWN].tolist()):
                found = (f"{name} = {np.broadcast_to(x, wrong.shape)[index]!s}" for name, x in arrays.items())
                lines.append(f"  at {list(index)}: {', '.join(found)}")
            self.fail(self._formatMessage(msg, "\n".join(lines)))

    def _same_shape(self, a: NDArray, b: NDArray, msg: Any) -> None:
        if a.shape != b.shape:
            self.fail(self._formatMessage(msg, f"Shape mismatch: expected {a.shape}, got {b.shape}"))

    def _pairs(self, a: Any, b: Any, path: str, msg: Any) -> Iterator[tuple[NDArray, NDArray, str]]:
        """The arrays that two structures have at the same place."""
        a, b = _fields(a), _fields(b)
        if _is_ragged(a) or _is_ragged(b):
            a, b = self._rows(a), self._rows(b)
        if isinstance(a, Mapping) or isinstance(b, Mapping):
            if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
                raise ValueError(f"Cannot compare a{path}, a {type(a).__name__}, with b{path}, a {type(b).__name__}")
            self.assertCountEqual(a, b, self._formatMessage(msg, f"a{path} and b{path} have different keys"))
            for key in a:
                yield from self._pairs(a[key], b[key], f"{path}[{key!r}]", msg)
        elif self._is_uneven(a) or self._is_uneven(b):
            self.assertEqual(len(a), len(b), self._formatMessage(msg, f"a{path} and b{path} have different lengths"))
            for at, (x, y) in enumerate(zip(a, b, strict=True)):
                yield from self._pairs(x, y, f"{path}[{at}]", msg)
        else:
            yield self._array(a), self._array(b), path

    def _is_uneven(self, value: Any) -> bool:
        try:
            return isinstance(value, list | tuple) and self._array(value).dtype == object
        except ValueError:
            return True

    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None) -> None:
        """Two structures have the same shapes, and `|a - b| <= atol + rtol * |b|` throughout. NaN is close to NaN."""
        for x, y, path in self._pairs(a, b, "", msg):
            self._same_shape(x, y, msg)
            claim = f"close{path and f' in {path}'}. Not equal to tolerance rtol={rtol}, atol={atol}"
            self._require(np.isclose(x, y, rtol, atol, equal_nan=True), claim, msg, a=x, b=y)

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: Any = None,
    ) -> None:
        """As `assertAllClose`, with the loosest tolerances that apply to the dtypes of `a` and `b`."""
        single = float_rtol, float_atol
        by_dtype = {
            "float32": single,
            "complex64": single,
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        names = {x.dtype.name for x in nest.flatten([a, b]) if hasattr(x, "dtype")}
        rtols, atols = zip((rtol, atol), *(by_dtype[name] for name in names & by_dtype.keys()), strict=True)
        self.assertAllClose(a, b, max(rtols), max(atols), msg)

    def assertNotAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None) -> None:
        """`assertAllClose` would fail."""
        with self.assertRaises(self.failureException, msg=msg or "The two values are close at all elements"):
            self.assertAllClose(a, b, rtol, atol)

    def assertAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """Two arrays have the same shape and elements. NaN equals NaN, and text equals its bytes."""
        if _is_ragged(a) or _is_ragged(b):
            self.assertEqual(self._rows(a), self._rows(b), msg)
            return
        x, y = _as_bytes(self._array(a)), _as_bytes(self._array(b))
        self._same_shape(x, y, msg)
        self._require((x == y) | ((x != x) & (y != y)), "equal. Arrays are not equal", msg, a=x, b=y)

    def assertNotAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """`assertAllEqual` would fail."""
        with self.assertRaises(self.failureException, msg=msg or "The two values are equal at all elements"):
            self.assertAllEqual(a, b)

    def assertDictEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """Two dictionaries are equal, though they may hold tensors and arrays."""
        self.assertCountEqual(a, b, msg)
        for key, x in a.items():
            if isinstance(x, Mapping):
                self.assertDictEqual(x, b[key], msg)
            elif any(hasattr(value, "shape") for value in (x, b[key])):
                self.assertAllEqual(x, b[key], self._formatMessage(msg, f"at the key {key!r}"))
            else:
                self.assertEqual(x, b[key], self._formatMessage(msg, f"at the key {key!r}"))

    def assertNear(self, f1: Any, f2: Any, err: float, msg: Any = None) -> None:
        """Two numbers differ by at most `err`."""
        x, y = self._array(f1).item(), self._array(f2).item()
        self.assertTrue(x == y or abs(x - y) <= err, self._formatMessage(msg, f"{x} != {y} +/- {err}"))

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: Any = None) -> None:
        """`assertNear` for each pair of numbers in two sequences."""
        self.assertEqual(len(farray1), len(farray2), msg)
        for x, y in zip(farray1, farray2, strict=True):
            self.assertNear(x, y, err, msg)

    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        """The Euclidean distance between two arrays is less than `err`."""
        self.assertLess(float(np.linalg.norm(self._array(ndarray1) - self._array(ndarray2))), err, msg)

    def _compare(self, a: Any, compare: np.ufunc, claim: str, target: Any) -> None:
        x, limit = self._array(a), self._array(target)
        self._require(compare(x, limit), f"{claim} {limit}", None, a=x)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        """Every element is greater than the target."""
        self._compare(a, np.greater, "greater than", comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        """Every element is at least the target."""
        self._compare(a, np.greater_equal, "at least", comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        """Every element is less than the target."""
        self._compare(a, np.less, "less than", comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        """Every element is at most the target."""
        self._compare(a, np.less_equal, "at most", comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Every element is between the bounds, which are themselves allowed unless they are open."""
        (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(target, lower_bound)
        (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(target, upper_bound)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        """Every element is one of `expected_set`."""
        x = self._array(target)
        self._require(np.isin(x, list(expected_set)), f"in {expected_set}", None, target=x)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        """A tensor or array has this dtype."""
        found = target.dtype if hasattr(target, "dtype") else self._array(target).dtype
        self.assertEqual(dtypes.as_dtype(found), dtypes.as_dtype(expected_dtype))

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: Any = None) -> None:
        """Two tensors or arrays have the same static shape."""
        for x in (input_a, input_b):
            if not isinstance(x, Operators | np.ndarray | np.generic):
                raise TypeError(f"Only tensors and arrays have shapes to compare, got {type(x).__name__}")
        self.assertEqual(list(input_a.shape), list(input_b.shape), msg)

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(  # type: ignore[override]
        self, exception_type: type[BaseException], expected_err_re_or_predicate: str | Callable[[Any], Any]
    ) -> Iterator[None]:
        """A context that must raise an exception whose message has this pattern, or that satisfies this function."""
        with self.assertRaises(exception_type) as caught:
            yield
        error, test = caught.exception, expected_err_re_or_predicate
        if not (test(error) if callable(test) else re.search(test, str(error))):
            self.fail(f"{error!r} does not match {test!r}")

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> contextlib.AbstractContextManager[None]:
        """`assertRaisesWithPredicateMatch` for any of `tf.errors`."""
        return self.assertRaisesWithPredicateMatch(OpError, expected_err_re_or_predicate)

    def assertRaisesIncompatibleShapesError(
        self, exception_type: type[BaseException] = InvalidArgumentError
    ) -> contextlib.AbstractContextManager[None]:
        """A context that must fail because of shapes that do not fit together."""
        return self.assertRaisesWithPredicateMatch(exception_type, "shapes must|dimensions must")

    assertRaisesRegexp = absltest.TestCase.assertRaisesRegex
    assertItemsEqual = absltest.TestCase.assertCountEqual


def _is_ragged(value: Any) -> bool:
    return hasattr(value, "row_splits")  # a tensor, or what it evaluates to


def _fields(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else value


def _as_bytes(array: NDArray) -> NDArray:
    if array.dtype.kind not in "OSU":
        return array
    encode = np.frompyfunc(lambda item: item.encode() if isinstance(item, str) else item, 1, 1)
    return np.asarray(encode(array), object)
