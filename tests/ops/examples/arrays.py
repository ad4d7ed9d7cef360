"""Making, reshaping, joining, slicing, gathering and scattering."""

import numpy as np

import tensorbrook as tf
from ops.example import Draws, Example

draw = Draws(7)
vector, matrix, cube, empty = draw.normal(5), draw.normal(3, 4), draw.normal(2, 3, 4), draw.normal(0, 3)
words = np.array([[b"a", b""], [b"c\0", b"d"]], object)
i32 = np.int32


def same(name, ours, theirs, *inputs, arguments=(), **options):
    """A function that takes the same arguments as NumPy's."""
    return Example(
        name, lambda *xs: ours(*xs, *arguments), *inputs, expect=lambda *xs: theirs(*xs, *arguments), **options
    )


def subscript(name, key, x=cube):
    return Example(f"subscript_{name}", lambda x: x[key], x, expect=lambda x: x[key])


def scattered(function, base, coordinates, updates):
    result = base.copy()
    for at, update in zip(map(tuple, coordinates), updates, strict=True):
        result[at] = function(result[at], update)
    return result


def tensor_scatter(name, function, coordinates):
    updates = draw.normal(len(coordinates), *cube.shape[len(coordinates[0]) :])
    ours = getattr(tf, f"tensor_scatter_nd_{name}")
    return Example(ours.__name__, ours, cube, i32(coordinates), updates, expect=lambda *xs: scattered(function, *xs))


SHAPES = [
    Example("measures", lambda x: [tf.shape(x), tf.size(x), tf.rank(x)], cube, expect=[[2, 3, 4], 24, 3], order=0),
    Example("identity", lambda x: tf.ensure_shape(tf.identity(x), [None, 4]), matrix, expect=matrix),
    Example("stop_gradient", tf.stop_gradient, matrix, expect=matrix, order=0),
    same("reshape", tf.reshape, np.reshape, cube, arguments=[(4, -1)]),
    same("reshape_empty", tf.reshape, np.reshape, empty, arguments=[(-1, 1, 3)]),
    same("reshape_by_tensor", tf.reshape, np.reshape, cube, i32([6, 4])),
    same("expand_dims", tf.expand_dims, np.expand_dims, matrix, arguments=[-2]),
    same("squeeze", tf.squeeze, np.squeeze, draw.normal(1, 3, 1)),
    same("squeeze_axis", tf.squeeze, np.squeeze, draw.normal(1, 3, 1), arguments=[-1]),
    same("transpose", tf.transpose, np.transpose, cube),
    same("transpose_perm", tf.transpose, np.transpose, cube, arguments=[(1, -1, 0)]),
    same("transpose_by_tensor", tf.transpose, np.transpose, cube, i32([1, 2, 0])),
    same("broadcast_to", tf.broadcast_to, np.broadcast_to, draw.normal(3, 1), arguments=[(2, 3, 4)]),
    Example("broadcast_shape", tf.broadcast_dynamic_shape, i32([2, 1]), i32([3]), expect=i32([2, 3])),
]

FILLED = [
    Example("fill", tf.fill, i32([2, 3]), np.float32(0.5), expect=np.full((2, 3), 0.5, np.float32)),
    Example("fill_static", lambda x: tf.fill([3], x), np.float32(0.5), expect=[0.5] * 3),
    same("zeros_like", tf.zeros_like, np.zeros_like, matrix, order=0),
    same("ones_like", tf.ones_like, np.ones_like, draw.bools(2, 2)),
    Example("range", lambda x: x + tf.range(900, -1, -3), i32(1), expect=np.arange(901, 0, -3, i32)),
    Example("range_of_floats", lambda x: tf.range(1.0, x, 0.5), np.float32(2.6), expect=[1, 1.5, 2, 2.5], order=0),
    same("linspace", tf.linspace, np.linspace, vector, draw.normal(5), arguments=[4]),
    Example("eye", lambda n: tf.eye(n, 3, [1]), i32(2), expect=np.eye(2, 3, dtype=np.float32)[None]),
    Example("one_hot", lambda x: tf.one_hot(x, 2, 5, 1, axis=0), i32([1, -1, 0]), expect=[[1, 1, 5], [5, 1, 1]]),
    Example("sequence_mask", tf.sequence_mask, i32([0, 2]), expect=[[False, False], [True, True]]),
    same("meshgrid", tf.meshgrid, np.meshgrid, vector, draw.normal(2)),
    Example("band_part", lambda x: tf.linalg.band_part(x, 1, 0), cube, expect=np.triu(np.tril(cube), -1)),
    Example("band_part_upper", lambda x: tf.linalg.band_part(x, 0, -1), cube, expect=np.triu),
]

JOINED = [
    Example("stack", lambda *xs: tf.stack(xs, -2), matrix, -matrix, expect=lambda *xs: np.stack(xs, -2)),
    Example("stack_strings", lambda x: tf.stack([x[0, 0], x[1, 0]]), words, expect=words[:, 0]),
    Example("unstack", lambda x: tf.unstack(x, 4, -1), matrix, expect=list(matrix.T)),
    Example(
        "concat", lambda *xs: tf.concat(xs, -2), matrix.T, empty, draw.normal(1, 3), expect=lambda *xs: np.vstack(xs)
    ),
    same("split", tf.split, np.split, cube, arguments=[2, -1]),
    Example("split_sizes", lambda x: tf.split(x, [1, 0, -1], 1), cube, expect=np.split(cube, [1, 1], 1)),
    same("tile", tf.tile, np.tile, matrix, arguments=[(2, 3)]),
    same("tile_by_tensor", tf.tile, np.tile, matrix, i32([1, 2])),
    same("repeat", tf.repeat, np.repeat, matrix, arguments=[2, 1]),
    same("repeat_each", tf.repeat, np.repeat, matrix, i32([2, 0, 1]), arguments=[0]),
    Example(
        "pad",
        lambda x: tf.pad(x, [[1, 0], [2, 1]], constant_values=3),
        matrix,
        expect=np.pad(matrix, [[1, 0], [2, 1]], constant_values=3),
    ),
    same("pad_by_tensor", tf.pad, np.pad, matrix, i32([[1, 0], [0, 2]])),
    same("pad_reflect", tf.pad, np.pad, cube, arguments=[[[0, 0], [2, 2], [0, 3]], "reflect"]),
    same("pad_symmetric", tf.pad, np.pad, matrix, arguments=[[[3, 1], [0, 2]], "symmetric"]),
    same("reverse", tf.reverse, np.flip, cube, arguments=[(0, -1)]),
    same("roll", tf.roll, np.roll, cube, arguments=[(1, -6), (1, 2)]),
]

SLICED = [
    subscript("indices", np.s_[1, -1]),
    subscript("strided", np.s_[::-1, 1:, ::3]),
    subscript("backwards", np.s_[..., None, 3:0:-2]),
    subscript("empty", np.s_[:, 5:]),
    subscript("sparse", np.s_[1::20], draw.normal(500)),
    subscript("bytes", np.s_[1:, ::2], draw.integers(0, 9, 3, 4, dtype=np.int8)),
    Example("subscript_by_tensor", lambda x, i: x[i, : i + 1], cube, i32(1), expect=cube[1, :2]),
    Example("slice", lambda x: tf.slice(x, [1, 0, 1], [1, -1, 2]), cube, expect=cube[1:, :, 1:3]),
    Example("slice_by_tensor", lambda x, at: tf.slice(x, at, [2, 2]), matrix, i32([1, 2]), expect=matrix[1:, 2:]),
    Example("mask", lambda x, mask: x[mask], cube, cube[..., 0] > 0, expect=cube[cube[..., 0] > 0], needs="rank"),
    same("where", tf.where, np.argwhere, draw.bools(3, 4)),
]

picks = i32([[3, 3], [0, 2]])
GATHERED = [
    Example("gather", tf.gather, matrix, i32([[2, 0], [2, 2]]), expect=lambda x, i: x[i]),
    Example("gather_one", tf.gather, matrix, np.int64(1), expect=matrix[1]),
    Example("gather_none", tf.gather, matrix, i32([]), expect=matrix[:0]),
    Example("gather_axis", lambda x, i: tf.gather(x, i, axis=-1), cube, picks, expect=cube[..., picks]),
    Example(
        "gather_batches",
        lambda x, i: tf.gather(x, i, axis=2, batch_dims=1),
        cube,
        picks,
        expect=np.take_along_axis(cube, picks[:, None], 2),
    ),
    Example("gather_nd", tf.gather_nd, cube, i32([[1, 2], [0, 0], [1, 2]]), expect=cube[[1, 0, 1], [2, 0, 2]]),
    Example("gather_nd_rows", tf.gather_nd, cube, i32([[1], [1]]), expect=cube[[1, 1]]),
    Example(
        "gather_nd_batches",
        lambda x, i: tf.gather_nd(x, i, 1),
        cube,
        i32([[2, 3], [0, 1]]),
        expect=cube[[0, 1], [2, 0], [3, 1]],
    ),
    Example(
        "segment_sum",
        lambda x, i: tf.math.unsorted_segment_sum(x, i, 2),
        matrix,
        i32([1, -1, 1]),
        expect=np.stack([0 * matrix[0], matrix[0] + matrix[2]]),
    ),
    Example(
        "scatter_nd",
        lambda i, x: tf.scatter_nd(i, x, [2, 4]),
        i32([[1], [0], [1]]),
        matrix,
        expect=np.stack([matrix[1], matrix[0] + matrix[2]]),
    ),
    tensor_scatter("update", lambda old, new: new, [[1, 2], [0, 0]]),
    tensor_scatter("add", np.add, [[1, 2], [0, 0], [1, 2]]),
    tensor_scatter("sub", np.subtract, [[1], [1]]),
    tensor_scatter("max", np.maximum, [[1, 2], [1, 2]]),
    tensor_scatter("min", np.minimum, [[1, 2, 3], [0, 0, 0]]),
]

ORDERED = [
    same("sort", tf.sort, np.sort, matrix),
    same("sort_axis", tf.sort, np.sort, cube, arguments=[0]),
    Example("argsort_is_stable", tf.argsort, np.uint8([200, 0, 200, 0]), expect=i32([1, 3, 0, 2])),
    Example(
        "searchsorted",
        lambda *xs: [tf.searchsorted(*xs, side) for side in ("left", "right")],
        i32([1, 2, 2, 4]),
        i32([2, 5]),
        expect=[[1, 4], [3, 4]],
    ),
    Example("invert_permutation", tf.math.invert_permutation, i32([2, 0, 1]), expect=i32([1, 2, 0])),
]

EXAMPLES = SHAPES + FILLED + JOINED + SLICED + GATHERED + ORDERED
