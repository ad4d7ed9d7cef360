"""Models to save and load, in either library. Each `use` must give the same of a model as of what is loaded."""

import collections
from pathlib import Path

import numpy as np

import tensorbrook as tf

ROWS = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)
Pair = collections.namedtuple("Pair", ["low", "high"])


def _gradients(function, x, variables):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
        loss = tf.reduce_sum(y * y)
    return [y, *tape.gradient(loss, [x, *variables])]


class Dense(tf.Module):
    request = {"rows": ROWS}  # noqa: RUF012

    def __init__(self, folder):
        self.layers = [{"w": tf.Variable(ROWS.T, name="w")}, (tf.Variable([1.0, 2, 3, 4], name="w"),)]
        self.empty, self.calls = [], tf.Variable(0, trainable=False)
        self.shift = tf.constant(np.arange(600, dtype=np.float32).reshape(150, 4) / 600)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="rows")])
    def serve(self, x):
        self.calls.assign_add(1)
        y = tf.tanh(x @ self.layers[0]["w"] + self.layers[1][0] - self.shift[7])
        return {"y": y, "best": tf.argmax(y, 1)}

    def use(self):
        variables = self.layers[0]["w"], self.layers[1][0]
        return [*_gradients(lambda x: self.serve(x)["y"], ROWS, variables), self.calls, len(self.empty)]


class Arguments(tf.Module):
    request = {"0/a": ROWS, "Other-b": 2 * ROWS}  # noqa: RUF012

    def __init__(self, folder):
        self.v = tf.Variable(3.0)
        self.concrete = self.mix.get_concrete_function(tf.TensorSpec([2]), z=tf.TensorSpec([]), a=tf.TensorSpec([]))
        Arguments.use(self)
        self.mix(tf.ones(2), self, z=tf.ones([]), a=tf.ones([]))  # a trace that no file can describe

    @tf.function
    def mix(self, x, mode="plain", *, z, a, **others):
        total = (x if mode == "plain" else -x) * z - a + sum(others[key] * len(key) for key in others)
        return Pair(total, {"same": total, "nothing": None, "v": self.v})

    @tf.function
    def scaled(self, variable, *rest):
        return variable * rest[0] - rest[1]

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None]), tf.SparseTensorSpec([None, 3])])
    def composite(self, ragged, sparse):
        return ragged * self.v, sparse.with_values(sparse.values + 1)

    @tf.function(input_signature=[{"a": tf.TensorSpec([4, 3], name="0/a"), "b": tf.TensorSpec(None, name="Other-b")}])
    def serve(self, pair):
        return pair["a"] - pair["b"], pair["a"]

    def use(self):
        x, two, five = tf.constant([1.0, 2]), tf.constant(2.0), tf.constant(5.0)
        results = [
            self.mix(x, z=two, a=five),
            self.mix(x, "negated", z=two, a=five, bb=two, ccc=five),
            self.concrete(x, z=five, a=two),
            self.scaled(tf.Variable(4.0), two, five),
            self.composite(tf.ragged.constant([[1.0], [2, 3]]), tf.sparse.from_dense(ROWS)),
        ]
        return [y for y in tf.nest.flatten(results, expand_composites=True) if y is not None]


class Loops(tf.Module):
    request = {"x": ROWS}  # noqa: RUF012

    def __init__(self, folder):
        self.w, self.b = tf.Variable(ROWS[:3] / 2), tf.Variable([0.1, 0.2, 0.3])

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def serve(self, x):
        states, h, before = tf.TensorArray(tf.float32, tf.shape(x)[0]), tf.zeros([1, 3]), tf.ones([1, 3])
        for t in tf.range(tf.shape(x)[0]):
            h, before = tf.tanh(h @ self.w + x[t] + before), h
            if t % 2 == 0:
                h += self.b
            for _ in tf.range(t):
                h *= self.b + 1
            states = states.write(t, h[0])
        return tf.switch_case(tf.shape(x)[0] % 2, [states.stack, lambda: x])

    def use(self):
        return _gradients(self.serve, ROWS, [self.w, self.b])


class Training(Loops):
    """The gradient of the loops is in the file."""

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def step(self, x):
        loss, _, dw, db = _symbolic_gradients(self.serve, x, [self.w, self.b])
        self.w.assign_sub(0.1 * dw)
        self.b.assign_sub(0.1 * db)
        return loss

    def use(self):
        return [self.step(ROWS), self.step(ROWS), self.w, self.b]


def _symbolic_gradients(function, x, variables):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(function(x) ** 2)
    return [loss, *tape.gradient(loss, [x, *variables])]


class CustomGradients(tf.Module):
    request = {"x": ROWS}  # noqa: RUF012

    def __init__(self, folder):
        self.v = tf.Variable([1.0, 2, 3])

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def serve(self, x):
        @tf.custom_gradient
        def odd(a):
            y = tf.exp(a) * self.v
            return y, lambda dy, variables: (dy * y * a * 7, [tf.reduce_sum(dy, 0) - 1])

        return tf.grad_pass_through(tf.round)(3 * odd(x))

    def use(self):
        return _gradients(self.serve, ROWS, [self.v])


class Squares(tf.saved_model.experimental.TrackableResource):
    def __init__(self):
        super().__init__()
        self._initialize()

    def _create_resource(self):
        return tf.raw_ops.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.int64, shared_name="squares")

    def _initialize(self):
        keys = tf.range(9, dtype=tf.int64)
        tf.raw_ops.LookupTableImportV2(table_handle=self.resource_handle, keys=keys, values=keys * keys)


class Tables(tf.Module):
    request = {"words": np.array([b"b", b"unknown", b"w7", b"a"], object)}  # noqa: RUF012

    def __init__(self, folder):
        for name, text in (("one", "a\nb\n"), ("two", "a note")):  # two files of one name
            Path(folder, name).mkdir()
            Path(folder, name, "words [é].txt").write_text(text)
        words = tf.lookup.TextFileInitializer(f"{folder}/one/words [é].txt", tf.string, -2, tf.int64, -1)
        self.vocabulary, self.note = (
            tf.lookup.StaticVocabularyTable(words, 3),
            tf.saved_model.Asset(f"{folder}/two/words [é].txt"),
        )
        many = tf.lookup.KeyValueTensorInitializer([f"w{n}" for n in range(300)], tf.range(300.0))
        self.static, self.squares = tf.lookup.StaticHashTable(many, -1.0), Squares()
        self.mutable = [tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1) for _ in range(2)]
        self.mutable.append(tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "gone", 8))
        for number, table in enumerate(self.mutable):
            table.insert(["a", "b"], tf.constant([number, 10 + number], tf.int64))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(self, words):
        ids, missing = self.vocabulary.lookup(words), tf.constant(-1, tf.int64)
        squares = tf.raw_ops.LookupTableFindV2(
            table_handle=self.squares.resource_handle, keys=ids, default_value=missing
        )
        found = [table.lookup(words) for table in (self.static, *self.mutable)]
        return [squares, *found, tf.io.read_file(self.note.asset_path)]

    def use(self):
        return self.serve(tf.constant(Tables.request["words"]))


MODELS = [Dense, Arguments, Loops, Training, CustomGradients, Tables]


def save(kind, folder):
    """Save a new model in `folder`/model, and return it."""
    model = kind(folder)
    tf.saved_model.save(model, f"{folder}/model", signatures=model.serve)
    return model


def by_signature(kind, loaded):
    """The answer to the model's request, by the results' names."""
    results = loaded.signatures["serving_default"](**{key: tf.constant(x) for key, x in kind.request.items()})
    return [results[key] for key in sorted(results)]


def by_session(kind, path, scratch):
    """The same as a server gets it, and after the model's own saver has written a checkpoint and read it."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], path)
        saver, signature = meta_graph.saver_def, meta_graph.signature_def["serving_default"]
        if scratch:
            session.run(saver.save_tensor_name, {saver.filename_tensor_name: scratch})
            session.run(saver.restore_op_name, {saver.filename_tensor_name: scratch})
        feeds = {signature.inputs[key].name: x for key, x in kind.request.items()}
        return session.run([signature.outputs[key].name for key in sorted(signature.outputs)], feeds)
