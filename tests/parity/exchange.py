"""Files that one library saves and the other loads: the op examples, the models of models.py, and a checkpoint.

A comparison is named FAMILY-EXAMPLE/WAY/ASPECT or model-NAME/WAY/ASPECT. WAY is `exported` for what we save and
`imported` for what TensorFlow does. Each library runs `python -m parity.exchange LIBRARY FILE STEP FAMILY...`.
"""

import functools
import importlib
import os
import pickle
import sys
from pathlib import Path

import numpy as np

from parity import compare, observe, probes
from parity.probes import Raised, Unanswered, answer

OTHER = {"tensorflow": "tensorbrook", "tensorbrook": "tensorflow"}
WAYS = {"tensorbrook": "exported", "tensorflow": "imported"}  # by the writer
# Their nodes hold Python's objects, as differences.toml says.
UNWRITABLE = "python", "datasets", "records-summaries", "records-queue", "records-dataset"
DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "uint64"]
DTYPES += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]


def _examples(family):
    rows = importlib.import_module(f"ops.examples.{family}").EXAMPLES
    return [row for row in rows if not f"{family}-{row.name}".startswith(UNWRITABLE)]


def _plain(tf, values):
    return probes.plain([tf.convert_to_tensor(x) for x in values])


def _traced(tf, example):
    """With any size of batch, if the example and the library allow."""
    function = tf.function(lambda *inputs: probes.results(tf, example.function, inputs), autograph=False)
    for known in [probes.any_batch] * (example.needs != "shape") + [np.shape]:
        specs = [tf.TensorSpec(known(x), tf.constant(x).dtype) for x in example.inputs]
        if not isinstance(trace := answer(tf, functools.partial(function.get_concrete_function, *specs)), tuple):
            break
    return trace


def _write_family(tf, folder, family):
    """One model holds all of a family's examples. It gives what stopped each of the others."""
    traces = {at: _traced(tf, example) for at, example in enumerate(_examples(family))}
    refused = {at: trace for at, trace in traces.items() if isinstance(trace, Raised | Unanswered)}

    def save(numbers):
        module = tf.Module()
        for at in numbers:
            setattr(module, f"example_{at}", traces[at])
            setattr(module, f"variables_{at}", list(traces[at].variables))
        return answer(tf, lambda: tf.saved_model.save(module, f"{folder}/{family}", signatures={}))

    def sift(numbers):
        if error := save(numbers):
            if len(numbers) == 1:
                refused[numbers[0]] = error
            else:
                sift(numbers[::2])
                sift(numbers[1::2])
        return error

    if sift([at for at in traces if at not in refused]):
        save([at for at in traces if at not in refused])
    return refused


def _state(tf, scale):
    variables = {name: tf.Variable(tf.cast(tf.range(6) * scale, name)) for name in DTYPES}
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    table.insert(["a"] * scale, [2.5] * scale)
    text = tf.Variable([b"\xff\0" * scale, b""])
    return tf.train.Checkpoint(nested=[variables, (text,)], table=table), [*variables.values(), text]


def _checkpoint(tf, prefix, is_reading):
    state, variables = _state(tf, 2 if is_reading else 1)
    state.restore(f"{prefix}-1").assert_consumed() if is_reading else state.save(prefix)
    return _plain(tf, [*variables, state.table.lookup(tf.constant(["a", "b"]))])


def _writing(tf, family, folder):
    folder = folder / tf.__name__
    if family != "model":
        return {(family, "refused", ""): functools.partial(_write_family, tf, folder, family)}
    models = importlib.import_module("parity.models")
    found = {("checkpoint", "value", ""): functools.partial(_checkpoint, tf, f"{folder}/checkpoint", False)}

    def write(kind):
        (folder / kind.__name__).mkdir()
        model = models.save(kind, folder / kind.__name__)
        specs, _ = model.serve.get_concrete_function().structured_input_signature
        used = _plain(tf, kind.use(model))
        (folder / f"{kind.__name__}.new").mkdir()
        inputs = tf.nest.map_structure(lambda spec: tf.constant(kind.request[spec.name]), specs)
        unused = kind(folder / f"{kind.__name__}.new")
        return used, _plain(tf, tf.nest.flatten(unused.serve(*inputs)))

    return found | {(kind.__name__, "value", ""): functools.partial(write, kind) for kind in models.MODELS}


def _call(loaded, name, *inputs):
    """TensorFlow's functions do not keep their variables alive, so this holds their owner."""
    return getattr(loaded, name)(*inputs)


def _reading(tf, family, folder):
    theirs = folder / OTHER[tf.__name__]
    if family == "model":
        models = importlib.import_module("parity.models")
        found = {("checkpoint", "value", ""): functools.partial(_checkpoint, tf, f"{theirs}/checkpoint", True)}
        for kind in models.MODELS:
            path = str(theirs / kind.__name__ / "model")
            scratch = tf.__name__ == "tensorflow" and f"{path}.checkpoint"
            ways = {
                "value": lambda kind=kind, path=path: kind.use(tf.saved_model.load(path)),
                "signature": lambda kind=kind, path=path: models.by_signature(kind, tf.saved_model.load(path)),
                "session": functools.partial(models.by_session, kind, path, scratch),
            }
            found |= {(kind.__name__, aspect, ""): lambda run=run: _plain(tf, run()) for aspect, run in ways.items()}
        return found
    os.environ["TENSORBROOK_COMPILE"] = "0"  # which would take most of the time, and is tested elsewhere
    loaded, found = tf.saved_model.load(str(theirs / family)), {}
    for at, example in enumerate(_examples(family)):
        if hasattr(loaded, f"example_{at}"):
            function = functools.partial(_call, loaded, f"example_{at}")
            found[family, at, "value"] = functools.partial(probes.values, tf, function, example.inputs)
            if example.order:
                found[family, at, "gradient"] = functools.partial(probes.gradients, tf, function, example.inputs)
    return found


def differences(written, read, families, answers):
    """Where what was loaded gives neither library's own answer. All but `families` are by library."""
    for writer, way in WAYS.items():
        wrote, got = written[writer], read[OTHER[writer]]
        for (family, step, _), error in (*wrote.items(), *got.items()):
            if step in ("import", "refused") and isinstance(error, Raised | Unanswered):
                yield compare.Difference(f"{family}/{way}/refuses", str(error))
        for (name, aspect, is_example), found in got.items():
            if not is_example:
                own = wrote[name, "value", ""]
                own = own[aspect != "value"] if type(own) is tuple else own
                yield from _unless_one_of([own], found, f"model-{name}/{way}/{aspect}")
        for family in families:
            refused = wrote.get((family, "refused", ""))
            for at, example in enumerate(_examples(family) if isinstance(refused, dict) else ()):
                name = f"{family}-{example.name}"
                if at in refused and way == "exported" and at not in written["tensorflow"].get((family, "refused", "")):
                    yield compare.Difference(f"{name}/{way}/refuses", str(refused[at]))
                for aspect in ("value", "gradient"):
                    own = [answers[library].get((name, "given", aspect)) for library in (writer, OTHER[writer])]
                    is_known = isinstance(own[0], list) and (aspect == "value" or isinstance(own[1], list))
                    found = got.get((family, at, aspect))
                    # What the reader cannot do with the example itself, it need not do with the file.
                    if found is not None and is_known and not type(found) is type(own[1]) is Raised:
                        yield from _unless_one_of(own, found, f"{name}/{way}/{aspect}")


def _unless_one_of(references, found, name):
    if not isinstance(found, list) or not isinstance(references[0], list):
        yield compare.Difference(name, str(references[0] if isinstance(found, list) else found))
        return
    faults = [list(compare.faults(x, found, "value")) for x in references if isinstance(x, list)]
    if all(faults):
        yield compare.Difference(
            name, faults[0][0][2].replace("TensorFlow", "the writer").replace(" we ", " the reader ")
        )


def main(library, file, step, *families):
    tf, folder = observe.adopt(library), Path(file).parent
    (folder / library).mkdir(exist_ok=True)
    ask = functools.partial({"write": _writing, "read": _reading}[step], folder=folder)
    answers = {key: x for family in ("model", *families) for key, x in observe.observed(tf, family, ask).items()}
    Path(file).write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
