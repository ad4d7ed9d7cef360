import pickle

import numpy as np
import pytest

from tensorbrook.core import nest
from tensorbrook.core.composite import CompositeTensor
from tensorbrook.core.convert import convert
from tensorbrook.core.dtypes import int32
from tensorbrook.core.spec import TensorSpec, TypeSpec
from tensorbrook.core.tensor_shape import TensorShape


class Measured(CompositeTensor):
    def __init__(self, value, unit):
        self.value, self.unit = value, unit

    @property
    def _type_spec(self):
        return MeasuredSpec(self.value.shape, self.unit)


class MeasuredSpec(TypeSpec):
    value_type = Measured

    def __init__(self, shape, unit):
        self.shape, self.unit = TensorShape(shape), unit

    def _serialize(self):
        return self.shape, self.unit

    @property
    def _component_specs(self):
        return {"value": TensorSpec(self.shape)}

    def _to_components(self, value):
        return {"value": value.value}

    def _from_components(self, components):
        return Measured(components["value"], self.unit)


def ones(*shape):
    return convert(np.ones(shape, np.float32))


def test_printing():
    assert repr(TensorSpec([1, None])) == "TensorSpec(shape=(1, None), dtype=tf.float32, name=None)"
    assert repr(TensorSpec(None, "int32", "x")) == "TensorSpec(shape=<unknown>, dtype=tf.int32, name='x')"
    assert repr(MeasuredSpec([1], "m")) == "MeasuredSpec(TensorShape([1]), 'm')"


def test_specs_are_values():
    def make():
        tensors = [TensorSpec([1]), TensorSpec([None]), TensorSpec([1], int32), TensorSpec([1], name="x")]
        return [*tensors, MeasuredSpec([1], "m"), MeasuredSpec([1], "s")]

    assert len({*make(), *make()}) == len(make())
    assert pickle.loads(pickle.dumps(make())) == make()


def test_specs_from_other_things():
    assert TensorSpec.from_tensor(ones(2), "x") == TensorSpec([2], name="x")
    assert TensorSpec.from_spec(TensorSpec([2], name="x")).name == "x"
    with pytest.raises(ValueError, match=r"should be a tf\.Tensor"):
        TensorSpec.from_tensor(np.ones(2))


def test_compatibility():
    spec = TensorSpec([None, 2], name="x")
    assert all(map(spec.is_compatible_with, [ones(5, 2), TensorSpec([3, None], name="y")]))
    assert not any(map(spec.is_compatible_with, [ones(5, 3), TensorSpec(None, int32), np.ones((5, 2), np.float32)]))
    assert MeasuredSpec([None], "m").is_compatible_with(Measured(ones(2), "m"))
    assert not MeasuredSpec([None], "m").is_compatible_with(Measured(ones(2), "s"))


def test_subtypes():
    assert TensorSpec([1]).is_subtype_of(TensorSpec([None], name="x"))
    assert not TensorSpec([1], name="x").is_subtype_of(TensorSpec([1]))
    assert not TensorSpec([None]).is_subtype_of(TensorSpec([1]))
    assert MeasuredSpec([1], "m").is_subtype_of(MeasuredSpec(None, "m"))
    assert not MeasuredSpec([1], "m").is_subtype_of(MeasuredSpec([1], "s"))


def test_supertypes():
    common = TensorSpec([1, 2, 3]).most_specific_common_supertype([TensorSpec([4, 2, 3]), TensorSpec([1, 2, 5])])
    assert common == TensorSpec([None, 2, None])
    for other in [TensorSpec([1], int32), TensorSpec([1], name="x"), MeasuredSpec([1], "m")]:
        assert TensorSpec([1]).most_specific_common_supertype([other]) is None
    with pytest.raises(ValueError, match="No TypeSpec is compatible"):
        TensorSpec([1]).most_specific_compatible_type(TensorSpec([1], int32))


def test_nest_expands_composites_only_when_asked():
    length, other = Measured(ones(2), "m"), ones(3)
    assert nest.flatten([length])[0] is length
    assert nest.flatten([length], expand_composites=True)[0] is length.value
    specs = [length._type_spec, TensorSpec([])]
    assert nest.flatten(specs, expand_composites=True) == [TensorSpec([2]), TensorSpec([])]
    for template in (length, length._type_spec):
        packed = nest.pack_sequence_as(template, [other], expand_composites=True)
        assert packed.value is other
        assert packed.unit == "m"


def test_composites_match_if_their_specs_have_a_supertype():
    nest.assert_same_structure(Measured(ones(2), "m"), MeasuredSpec([3], "m"), expand_composites=True)
    with pytest.raises(ValueError):
        nest.assert_same_structure(Measured(ones(2), "m"), Measured(ones(2), "s"), expand_composites=True)
