import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorbrook.core.tensor_shape import Dimension, TensorShape

UNKNOWN = TensorShape(None)
shapes = st.builds(TensorShape, st.none() | st.lists(st.none() | st.integers(0, 2), max_size=3))


@pytest.mark.parametrize(
    ("given_as", "text", "code"),
    [
        (None, "<unknown>", "TensorShape(None)"),
        ([], "()", "TensorShape([])"),
        (3, "(3,)", "TensorShape([3])"),
        (np.array(3), "(3,)", "TensorShape([3])"),
        (np.array([2, 0], np.int8), "(2, 0)", "TensorShape([2, 0])"),
        ((None, np.int64(4), Dimension(5)), "(None, 4, 5)", "TensorShape([None, 4, 5])"),
        (Dimension(None), "(None,)", "TensorShape([None])"),
        (range(2), "(0, 1)", "TensorShape([0, 1])"),
    ],
)
def test_construction_and_printing(given_as, text, code):
    shape = TensorShape(given_as)
    assert (str(shape), repr(shape)) == (text, code)


@pytest.mark.parametrize(
    ("dims", "error"),
    [([-1], ValueError), (-1, ValueError), ([1.0], TypeError), (2.0, TypeError), ("12", TypeError), ([[1]], TypeError)],
)
def test_bad_sizes_are_refused(dims, error):
    with pytest.raises(error):
        TensorShape(dims)


def test_indexing():
    shape = TensorShape([2, None, 4])
    assert (shape[0], shape[1], shape[-1]) == (2, None, 4)
    assert repr(shape[::-2]) == "TensorShape([4, 2])"
    assert UNKNOWN[7] is None
    assert UNKNOWN[1:3].as_list() == [None, None]
    assert [UNKNOWN[1:].rank, UNKNOWN[:-1].rank, UNKNOWN[-2:3].rank] == [None] * 3
    with pytest.raises(IndexError):
        shape[3]


@pytest.mark.parametrize("use", [len, list, TensorShape.as_list, lambda shape: shape[::2]])
def test_what_needs_a_rank(use):
    with pytest.raises(ValueError):
        use(UNKNOWN)


def test_equality_and_truth():
    assert TensorShape([None, 2]) == [None, 2]
    assert TensorShape([1]) != UNKNOWN
    assert TensorShape([1]) != "a"
    assert {(1, 2): "found"}[TensorShape([1, 2])] == "found"
    assert TensorShape([])
    assert not UNKNOWN


def test_concatenation():
    assert repr((1,) + TensorShape([None]) + [3]) == "TensorShape([1, None, 3])"
    assert (TensorShape([1]) + UNKNOWN).rank is None


def test_number_of_elements():
    assert [TensorShape(dims).num_elements() for dims in ([], [2, 3], [0, None], None)] == [1, 6, None, None]


def test_refinement():
    assert TensorShape([2, None]).merge_with([None, 3]) == [2, 3]
    assert TensorShape([2, 3]).most_specific_compatible_shape([2, 4]) == [2, None]
    assert UNKNOWN.with_rank(2) == [None, None]
    assert UNKNOWN.with_rank_at_least(2).with_rank_at_most(1).rank is None
    assert TensorShape([1]).most_specific_common_supertype([[1]]) is None


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("merge_with", [[2, 2]], "Shapes (1, None) and (2, 2) are not compatible"),
        ("with_rank", [1], "Shape (1, None) must have rank 1"),
        ("with_rank_at_least", [3], "Shape (1, None) must have rank at least 3"),
        ("with_rank_at_most", [1], "Shape (1, None) must have rank at most 1"),
        ("assert_has_rank", [3], "Shape (1, None) must have rank 3"),
        ("assert_same_rank", [[1]], "Shapes (1, None) and (1,) must have the same rank"),
        ("assert_is_compatible_with", [(1,)], "Shapes (1, None) and (1,) are incompatible"),
        ("assert_is_fully_defined", [], "Shape (1, None) is not fully defined"),
    ],
)
def test_failed_checks_show_the_shapes(method, arguments, message):
    with pytest.raises(ValueError) as caught:
        getattr(TensorShape([1, None]), method)(*arguments)
    assert str(caught.value) == message


@given(shapes, shapes)
def test_shapes_form_a_lattice(a, b):
    above = a.most_specific_common_supertype([b])
    assert a.is_subtype_of(above)
    assert b.is_subtype_of(above)
    assert (a.is_subtype_of(b) and b.is_subtype_of(a)) == (a == b)
    assert a.is_compatible_with(b) == b.is_compatible_with(a)
    if a.is_compatible_with(b):
        assert a.merge_with(b).is_subtype_of(a)
        assert a.merge_with(b).is_subtype_of(b)


@given(shapes)
def test_copies_are_equal(shape):
    assert pickle.loads(pickle.dumps(shape)) == copy.deepcopy(shape) == shape


@given(shapes)
def test_plain_tuples_round_trip(shape):
    assert shape.as_dims == (tuple(shape) if shape else None)
    assert TensorShape.of(shape.as_dims) == shape


def test_dimensions_spread_the_unknown():
    known, unknown = TensorShape([6, None]).dims
    results = [known + 1, 7 - known, known // 4, 13 % known, 2 * known, known * unknown, unknown.merge_with(3)]
    assert [result.value for result in results] == [7, 1, 1, 1, 12, None, 3]
    assert [known == 6, known < 2, unknown == 6, unknown != 6, known > unknown] == [True, False, None, None, None]
    assert (int(known), str(unknown), repr(unknown)) == (6, "?", "Dimension(None)")
    with pytest.raises(ValueError, match="6 and 5 are not compatible"):
        known.merge_with(5)
