import types

import pytest

import tensorbrook as tf


def test_every_listed_name_loads():
    seen, pending = set(), [tf]
    while pending:
        if (namespace := pending.pop()) not in seen:
            seen.add(namespace)
            values = [getattr(namespace, name) for name in namespace.__all__]
            pending += [value for value in values if isinstance(value, types.ModuleType)]
    assert {tf.compat.v1, tf.config.threading} <= seen


@pytest.mark.parametrize("path", ["tf", "tf.nn", "tf.config.threading", "tf.compat.v1"])
def test_a_missing_name_says_where_to_look(path):
    with pytest.raises(AttributeError, match=rf"{path}\.absent.*docs/compatibility\.md"):
        eval(path).absent  # noqa: B018
