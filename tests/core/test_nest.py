import collections
import dataclasses
import types

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorbrook.core import nest

Point = collections.namedtuple("Point", "y x")


@attrs.define
class Pair:
    second: object
    first: object


@dataclasses.dataclass
class Masked:
    masked: bool
    value: object

    def __tf_flatten__(self):
        return (self.masked,), (self.value,)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*metadata, *components)


def containers(items):
    return st.one_of(
        st.lists(items, max_size=3),
        st.tuples(items, items),
        st.builds(Point, items, items),
        st.builds(Pair, items, items),
        st.dictionaries(st.sampled_from("abc"), items),
    )


@given(st.recursive(st.none() | st.integers(), containers, max_leaves=8))
def test_packing_undoes_flattening(structure):
    assert repr(nest.pack_sequence_as(structure, nest.flatten(structure))) == repr(structure)


@pytest.mark.parametrize(
    ("structure", "leaves", "negated"),
    [
        (1, [1], -1),
        ([1, (2, []), {}], [1, 2], [-1, (-2, []), {}]),
        ({"b": 1, "a": 2}, [2, 1], {"b": -1, "a": -2}),
        (collections.OrderedDict(b=1, a=2), [2, 1], collections.OrderedDict(b=-1, a=-2)),
        (collections.defaultdict(int, b=1), [1], collections.defaultdict(int, b=-1)),
        (collections.Counter(a=3), [3], collections.Counter(a=-3)),
        (types.MappingProxyType({"a": 1}), [1], types.MappingProxyType({"a": -1})),
        (collections.deque([1, 2]), [1, 2], collections.deque([-1, -2])),
        ({"b": 1, "a": 2}.values(), [1, 2], [-1, -2]),
        (range(1, 3), [1, 2], [-1, -2]),
        (Point(1, 2), [1, 2], Point(-1, -2)),
        (Pair(1, 2), [1, 2], Pair(-1, -2)),
        (Masked(True, [1]), [1], Masked(True, [-1])),
    ],
)
def test_each_kind_of_container(structure, leaves, negated):
    assert nest.flatten(structure) == leaves
    assert repr(nest.map_structure(lambda x: -x, structure)) == repr(negated)


@pytest.mark.parametrize("leaf", ["ab", b"ab", None, frozenset([1]), np.ones(2), Point, Pair])
def test_leaves(leaf):
    assert not nest.is_nested(leaf)
    assert [item is leaf for item in nest.flatten(leaf)] == [True]


def test_paths():
    structure = {"b": [1, Point(2, 3)], "a": Pair(4, ())}
    expected = [(("a", "second"), 4), (("b", 0), 1), (("b", 1, "y"), 2), (("b", 1, "x"), 3)]
    assert nest.flatten_with_paths(structure) == expected


def test_mapping_over_several_structures():
    assert nest.map_structure(max, {"a": 1, "b": 9}, collections.OrderedDict(b=2, a=5)) == {"a": 5, "b": 9}
    assert nest.map_structure(max, [1, 9], (5, 2), check_types=False) == [5, 9]
    assert nest.map_structure(max, Point(1, 9), collections.namedtuple("Point", "y x")(5, 2)) == Point(5, 9)


@pytest.mark.parametrize(
    ("a", "b", "error"),
    [
        ([1], 1, ValueError),
        ([1], [1, 2], ValueError),
        ([[1], 2], [1, [2]], ValueError),
        ({"a": 1}, {"b": 1}, ValueError),
        ([1], (1,), TypeError),
        ([1], {0: 1}, TypeError),
        (Point(1, 2), (1, 2), TypeError),
        (Point(1, 2), collections.namedtuple("Other", "y x")(1, 2), TypeError),
    ],
)
def test_different_structures(a, b, error):
    for first, second in [(a, b), (b, a)]:
        with pytest.raises(error, match="don't have the same nested structure"):
            nest.assert_same_structure(first, second)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: nest.flatten({1: 1, "a": 2}), TypeError),
        (lambda: nest.pack_sequence_as([1, [2]], [1]), ValueError),
        (lambda: nest.pack_sequence_as([1], [1, None]), ValueError),
        (lambda: nest.pack_sequence_as(1, []), ValueError),
        (lambda: nest.pack_sequence_as([1], "a"), TypeError),
        (lambda: nest.map_structure(abs), ValueError),
        (lambda: nest.map_structure(None, [1]), TypeError),
        (lambda: nest.map_structure(abs, [1], colour=True), ValueError),
    ],
)
def test_bad_calls(call, error):
    with pytest.raises(error):
        call()
