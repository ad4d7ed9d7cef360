"""Modules and name scopes."""

import pytest

import tensorbrook as tf


class MLPBlock2D(tf.Module):
    @tf.Module.with_name_scope
    def build(self):
        self.w = tf.Variable(1.0, name="w")
        return self


def test_names_nest():
    with tf.name_scope("a"), tf.name_scope("b") as prefix:
        block = MLPBlock2D()
    with tf.name_scope("elsewhere"):
        block.build()
    assert (prefix, block.name, block.w.name) == ("a/b/", "mlp_block2_d", "a/b/mlp_block2_d/w:0")
    assert tf.get_current_name_scope() == ""


def test_a_name_must_be_an_identifier():
    with pytest.raises(ValueError, match="identifier"):
        tf.Module("a-b")


def test_own_variables_come_first_and_each_comes_once():
    outer, inner = tf.Module("outer"), MLPBlock2D("inner").build()
    outer.z = tf.Variable(0, trainable=False, name="z")
    outer.a = [inner, {"k": tf.Variable(0.0, name="k"), "again": inner}]
    inner.parent, inner.shared = outer, outer.z
    assert [v.name for v in outer.variables] == ["k:0", "z:0", "inner/w:0"]
    assert [v.name for v in outer.trainable_variables] == ["k:0", "inner/w:0"]
    assert [v.name for v in outer.non_trainable_variables] == ["z:0"]
    assert outer.submodules == (inner,)


def test_flatten_gives_every_path():
    outer, inner = tf.Module(), MLPBlock2D().build()
    outer.pair, inner.parent = (inner, inner), outer
    found = outer._flatten(predicate=lambda x: isinstance(x, tf.Variable), with_path=True)
    assert [path for path, _ in found] == [("pair", 0, "w"), ("pair", 1, "w")]
