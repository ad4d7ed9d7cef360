"""What is asked of each op example. The same code runs on TensorFlow and on tensorbrook, and answers in plain data."""

import functools
import importlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

FAMILIES = sorted(path.stem for path in (Path(__file__).parents[1] / "ops" / "examples").glob("*.py"))


class Raised(NamedTuple):
    """An exception. `kind` is its nearest class among Python's own and those of `tf.errors`."""

    kind: str
    message: str


class Unanswered(NamedTuple):
    """The process died or hung, or the example calls a part of tensorbrook that TensorFlow has no name for."""

    reason: str


class Internal(BaseException):
    """Raised by the stand-ins for tensorbrook's own modules. No example catches it."""


def _is_float(x):
    return x.dtype.kind in "fc" or x.dtype.name == "bfloat16"


def _emptied(inputs):
    """An empty batch: no rows in the first input, nor in the others that have as many."""
    if inputs[0].ndim and len(inputs[0]):
        return [x[:0] if x.shape[:1] == inputs[0].shape[:1] else x for x in inputs]
    return None


def _first_float(change):
    def changed(inputs):
        at = next((at for at, x in enumerate(inputs) if _is_float(x) and x.size and x.ndim), None)
        return None if at is None else [*inputs[:at], change(inputs[at]).astype(inputs[at].dtype), *inputs[at + 1 :]]

    return changed


def _starting_with(*values):
    def change(x):
        result = x.copy()
        result.flat[: len(values)] = values[: x.size]
        return result

    return change


def _first(change):
    return lambda inputs: [change(inputs[0]), *inputs[1:]]


# Other inputs, made from an example's own, or None where there are no such inputs.
VARIATIONS = {
    "empty": _emptied,
    "zeros": _first_float(np.zeros_like),
    "large": _first_float(lambda x: x * 128),
    "infinite": _first_float(_starting_with(np.inf, -np.inf)),
    "nan": _first_float(_starting_with(np.nan)),
    "scalar": _first(lambda x: np.resize(x, ()) if x.size else x),
    "bool": _first(lambda x: np.ones(x.shape, bool)),
}
_DIFFERENTIATED = ("given", "empty", "zeros", "large")


def probes(tf, family):
    """Each question about a family's examples, by (example, inputs, aspect), as a function that answers it."""
    found = {}
    for example in importlib.import_module(f"ops.examples.{family}").EXAMPLES:
        name, function, given = f"{family}-{example.name}", example.function, example.inputs
        while (name, "given", "value") in found:
            name += "'"
        with np.errstate(all="ignore"):
            varied = {label: vary(given) for label, vary in VARIATIONS.items() if given}
        for label, inputs in {"given": given, **varied}.items():
            if inputs is not None:
                found[name, label, "value"] = functools.partial(values, tf, function, inputs)
                if example.order and label in _DIFFERENTIATED:
                    found[name, label, "gradient"] = functools.partial(gradients, tf, function, inputs)
        found[name, "given", "static"] = functools.partial(_static_shapes, tf, function, given, lambda x: x.shape)
        if example.needs != "shape" and any(x.ndim for x in given):
            found[name, "batch", "static"] = functools.partial(_static_shapes, tf, function, given, any_batch)
    return found


def answer(tf, probe):
    """What a probe returns, or what stops it."""
    try:
        return probe()
    except Internal as error:
        return Unanswered(f"it uses {error}")
    except Exception as error:
        public = (of for of in type(error).__mro__ if of.__module__ == "builtins" or hasattr(tf.errors, of.__name__))
        return Raised(next(public).__name__, " ".join(str(error).split())[:300])


def results(tf, function, inputs):
    returned = function(*inputs)
    return [tf.convert_to_tensor(y) for y in (returned if isinstance(returned, list | tuple) else [returned])]


def plain(tensors):
    return [(x.dtype.name, np.asarray(x.numpy(), object if x.dtype.name == "string" else None)) for x in tensors]


def values(tf, function, inputs):
    return plain(results(tf, function, [tf.constant(x) for x in inputs]))


def gradients(tf, function, inputs):
    tensors = [tf.constant(x) for x in inputs]
    sources = [tensor for tensor, x in zip(tensors, inputs, strict=True) if _is_float(x)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        ys = [y for y in results(tf, function, tensors) if y.dtype.is_floating or y.dtype.is_complex]
    if not ys:
        return []
    rng = np.random.default_rng(0)
    weights = [tf.constant(rng.uniform(0.5, 1.5, tuple(y.shape)).astype(y.dtype.as_numpy_dtype)) for y in ys]
    found = tape.gradient(ys, sources, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return plain(map(tf.convert_to_tensor, found))


def any_batch(x):
    return (None, *x.shape[1:]) if x.ndim else ()


def _static_shapes(tf, function, inputs, known):
    found = []

    def traced(*tensors):
        found[:] = [None if y.shape.rank is None else y.shape.as_list() for y in results(tf, function, tensors)]

    specs = [tf.TensorSpec(known(x), tf.constant(x).dtype) for x in inputs]
    tf.function(traced, autograph=False).get_concrete_function(*specs)
    return found
