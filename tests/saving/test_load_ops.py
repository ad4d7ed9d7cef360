"""Ops that only TensorFlow's models hold."""

import numpy as np
import pytest

import tensorbrook as tf

raw = tf.raw_ops
G = np.float32([1, -2])


def listed(results):
    return [x.numpy().tolist() for x in tf.nest.flatten(results)]


def test_list_diff():
    assert listed(raw.ListDiff(x=[5, 1, 5, 2, 3], y=[3, 1, 1])) == [[5, 5, 2], [0, 2, 3]]


@pytest.mark.parametrize(
    ("indices", "rank", "expected"),
    [
        ([2, 0], 1, [[0, 1, 3], [9, 7, 8]]),
        ([[2, 1], [0, 0]], 2, [[0, 2, 4], [0, 1, 1, 3, 5], [9, 7, 8, 7, 8]]),
        (0, 0, [[7, 8]]),
    ],
)
def test_ragged_gather(indices, rank, expected):
    rows = {"params_nested_splits": [np.int64([0, 2, 2, 3])], "params_dense_values": [7, 8, 9]}
    assert listed(raw.RaggedGather(**rows, indices=indices, OUTPUT_RAGGED_RANK=rank)) == expected


def test_lists():
    rows = raw.TensorListScatterV2(tensor=[[1.0], [2.0]], indices=[2, 0], element_shape=[1], num_elements=-1)
    assert listed(raw.TensorListElementShape(input_handle=rows, shape_type=tf.int32)) == [[1]]
    assert listed(raw.TensorListConcat(input_handle=rows, element_dtype=tf.float32)) == [[2, 0, 1], [1, 1, 1]]


def test_older_spellings():
    assert listed(raw.TopK(input=[1, 3, 2], k=2)) == [[3, 2], [1, 2]]
    assert listed(raw.InTopK(predictions=[[1.0, 3.0]], targets=[1], k=1)) == [[True]]
    assert listed(raw.ResourceGatherNd(resource=tf.Variable([4, 5]).handle, indices=[[1]], dtype=tf.int32)) == [[5]]
    assert listed([raw.DeepCopy(x=3), raw.ToBool(input=0), raw.ToBool(input=[0])]) == [3, False, True]


@pytest.mark.parametrize(
    ("op", "slots", "settings", "step"),
    [
        ("Momentum", ["accum"], {"momentum": 0.5}, 0.1 * (0.5 + G)),
        ("Momentum", ["accum"], {"momentum": 0.5, "use_nesterov": True}, 0.1 * (G + 0.5 * (0.5 + G))),
        ("KerasMomentum", ["accum"], {"momentum": 0.5}, 0.1 * G - 0.5),
        ("Adagrad", ["accum"], {}, 0.1 * G / np.sqrt(1 + G * G)),
        ("AdagradV2", ["accum"], {"epsilon": 1.0}, 0.1 * G / (np.sqrt(1 + G * G) + 1)),
        (
            "RMSProp",
            ["ms", "mom"],
            {"rho": 0.5, "momentum": 0.5, "epsilon": 1.0},
            0.5 + 0.1 * G / np.sqrt(1.5 + G * G / 2),
        ),
    ],
)
def test_an_optimiser_step(op, slots, settings, step):
    variables = {name: tf.Variable([1.0, 1.0]) for name in ["var", *slots]}
    getattr(raw, f"ResourceApply{op}")(**{name: x.handle for name, x in variables.items()}, lr=0.1, grad=G, **settings)
    np.testing.assert_allclose(variables["var"], 1 - step, rtol=1e-6)
