"""`tf.test.TestCase`, and running a file of them."""

from __future__ import annotations

import contextlib
import functools
import random
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from absl.testing import absltest
from google.protobuf import text_format

from tensorbrook.core import nest
from tensorbrook.core.context import executing_eagerly
from tensorbrook.core.convert import convert, is_tensor_like
from tensorbrook.core.dispatch import value_of
from tensorbrook.core.indexed_slices import IndexedSlices
from tensorbrook.core.tensor import wrap
from tensorbrook.graphs.defaults import get_default_graph, reset_default_graph
from tensorbrook.graphs.graph import Graph
from tensorbrook.graphs.session import IndexedSlicesValue, Session, get_default_session
from tensorbrook.graphs.testing.assertions import Assertions
from tensorbrook.graphs.values import RaggedTensorValue
from tensorbrook.lib.ragged.tensor import RaggedTensor
from tensorbrook.lib.seeds import set_seed
from tensorbrook.lib.sparse.tensor import SparseTensor, SparseTensorValue

_SEED = 87654321  # TensorFlow's, so that tests see the numbers that they were written with


class TestCase(Assertions):
    """A test case for code that uses tensors. Each test starts with the same seeds and an empty default graph."""

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self.__folder: str | None = None
        self.__session: Session | None = None

    def setUp(self) -> None:
        """Reset the default graph, and seed Python, NumPy and the random ops."""
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)  # noqa: NPY002 (the tests' own code uses the global generator)
        reset_default_graph()
        set_seed(_SEED)

    def get_temp_dir(self) -> str:
        """A folder of this test's own, which is removed after it."""
        if self.__folder is None:
            self.__folder = self.enterContext(tempfile.TemporaryDirectory())
        return self.__folder

    def evaluate(self, tensors: Any) -> Any:
        """The NumPy values of a nest of tensors. In a graph, the default session or this test's own computes them."""
        if executing_eagerly():
            tensors = nest.map_structure(lambda x: x() if callable(x) else x, tensors)
        parts = nest.map_structure(_parts, tensors)
        leaves = nest.flatten(parts)
        wanted = [x for x in leaves if x is not None and not isinstance(x, np.ndarray | np.generic)]
        if executing_eagerly():
            values = [wrap(value_of(convert(x))).numpy() if is_tensor_like(x) else x for x in wanted]
        else:
            values = (get_default_session() or self._cached_session(None, None)).run(wanted)
        found = dict(zip(map(id, wanted), values, strict=True))
        return nest.pack_sequence_as(parts, [found.get(id(x), x) for x in leaves])

    @contextlib.contextmanager
    def session(
        self, graph: Graph | None = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> Iterator[Any]:
        """A context with a new default session. If ops run eagerly, it gives something that only has `run`."""
        if force_gpu:
            self.skipTest("There is no GPU")
        if executing_eagerly():
            yield _EagerSession(self.evaluate)
        else:
            with Session(graph=graph, config=config) as session:
                yield session

    @contextlib.contextmanager
    def cached_session(
        self, graph: Graph | None = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> Iterator[Any]:
        """As `session`, but a test has the same session each time."""
        if force_gpu or executing_eagerly():
            with self.session(graph, config, use_gpu, force_gpu) as session:
                yield session
        else:
            session = self._cached_session(graph, config)
            with session.graph.as_default(), session.as_default():
                yield session

    def test_session(
        self, graph: Graph | None = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> contextlib.AbstractContextManager[Any]:
        """The old name of `cached_session`, or of `session` if it is given a graph."""
        if self._testMethodName == "test_session":
            self.skipTest("Not a test")
        return (self.cached_session if graph is None else self.session)(graph, config, use_gpu, force_gpu)

    def _cached_session(self, graph: Graph | None, config: Any) -> Session:
        if self.__session is None or self.__session.graph is not (graph or get_default_graph()):
            self.__session = Session(graph=graph, config=config)
            self.addCleanup(self.__session.close)
        return self.__session

    def assertProtoEquals(
        self,
        expected_message_maybe_ascii: Any,
        validate_message: Any,
        msg: Any = None,
        relative_tolerance: float | None = None,
    ) -> None:
        """A protocol buffer equals another, or the one that a text describes."""
        if relative_tolerance is not None:
            raise NotImplementedError("`relative_tolerance` is not supported")
        expected = expected_message_maybe_ascii
        if isinstance(expected, str | bytes):
            expected = text_format.Parse(expected, type(validate_message)())
        self.assertEqual(str(expected), str(validate_message), msg)


class _EagerSession:
    def __init__(self, evaluate: Callable[[Any], Any]) -> None:
        self._evaluate = evaluate

    def run(self, fetches: Any, feed_dict: Any = None) -> Any:
        if feed_dict:
            raise RuntimeError("Nothing can be fed while ops run eagerly")
        return self._evaluate(fetches)


def _parts(value: Any) -> Any:
    """A composite tensor as a named tuple of dense ones."""
    if isinstance(value, SparseTensor):
        return SparseTensorValue(value.indices, value.values, value.dense_shape)
    if isinstance(value, RaggedTensor):
        return RaggedTensorValue(_parts(value.values), value.row_splits)
    if isinstance(value, IndexedSlices):
        return IndexedSlicesValue(value.values, value.indices, value.dense_shape)
    return value


def main(argv: list[str] | None = None) -> None:
    """Run the tests of the main module, and exit."""
    absltest.main(argv=argv)


def disable_with_predicate(pred: Callable[[], Any], skip_message: str) -> Callable[[Any], Any]:
    """Decorate a test method, to skip it if `pred()` is true when it is about to run."""

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def unless(self: TestCase, *args: Any, **kwargs: Any) -> Any:
            if pred():
                self.skipTest(skip_message)
            return method(self, *args, **kwargs)

        return unless

    return decorate
