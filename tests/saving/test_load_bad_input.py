"""Damaged models, and models that reach for what is not theirs."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

import tensorbrook as tf
from tensorbrook.lib.schema import message_class
from tensorbrook.saving.checkpoints import snappy

HERE = Path(__file__).parent / "loaded"
EXPORTS = Path(__file__).parents[1] / "programs/saving/files"
TRUSTED = tf.saved_model.LoadOptions(allow_file_access=True)


def edited(source, tmp_path, edit=lambda graph: None):
    folder = shutil.copytree(source, tmp_path / "model")
    model = message_class("SavedModel").FromString((folder / "saved_model.pb").read_bytes())
    edit(model.meta_graphs[0])
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


def nodes_of(graph, op):
    lists = [graph.graph_def.node, *(function.node_def for function in graph.graph_def.library.function)]
    return [node for nodes in lists for node in nodes if node.op == op]


@pytest.mark.parametrize("source", [EXPORTS / "convnet", EXPORTS / "tf1_model"])
@pytest.mark.parametrize(
    "name", ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
)
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_is_named(tmp_path, source, name, kept):
    file = edited(source, tmp_path) / name
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    with pytest.raises(tf.errors.DataLossError, match=file.name):
        tf.saved_model.load(tmp_path / "model")


def test_every_missing_op_is_listed(tmp_path):
    def edit(graph):
        for op, other in (("Relu", "Blur"), ("Tanh", "Sharpen")):
            for node in nodes_of(graph, op):
                node.op = other

    with pytest.raises(tf.errors.NotFoundError, match="Blur, Sharpen"):
        tf.saved_model.load(edited(EXPORTS / "convnet", tmp_path, edit))


def test_python_is_not_called(tmp_path):
    folder = edited(EXPORTS / "tf1_model", tmp_path, lambda graph: setattr(nodes_of(graph, "Relu")[0], "op", "PyFunc"))
    with pytest.raises(tf.errors.NotFoundError, match="PyFunc"):
        tf.saved_model.load(folder)


@pytest.mark.parametrize("how", ["../../words.txt", "absolute", "link"])
def test_an_asset_stays_in_the_folder(tmp_path, how):
    outside = tmp_path / "words.txt"
    outside.write_text("secret\n")
    name = str(outside) if how == "absolute" else how
    folder = edited(EXPORTS / "text", tmp_path, lambda graph: setattr(graph.asset_file_def[0], "filename", name))
    (folder / "assets/link").symlink_to(outside)
    with pytest.raises(tf.errors.PermissionDeniedError, match="outside its folder"):
        tf.saved_model.load(folder)
    assert tf.saved_model.load(folder, options=TRUSTED).signatures["serving_default"](reviews=["secret"])["ids"] == 0


def test_files_are_touched_only_if_allowed(tmp_path):
    model, trusted = (tf.saved_model.load(HERE / "objects", options=x) for x in (None, TRUSTED))
    path = str(tmp_path / "note")
    with pytest.raises(tf.errors.PermissionDeniedError, match="allow_file_access"):
        model.write(path)
    assert not list(tmp_path.iterdir())
    trusted.write(path)
    assert trusted.read(path) == b"written"
    with pytest.raises(tf.errors.PermissionDeniedError, match="outside its folder"):
        model.read(path)
    assert model.read(str(HERE / "objects/fingerprint.pb")) == (HERE / "objects/fingerprint.pb").read_bytes()


def test_a_huge_constant_is_refused(tmp_path):
    def edit(graph):
        for node in nodes_of(graph, "Const"):
            node.attr["value"].tensor.tensor_shape.dim.add(size=1 << 40)

    with pytest.raises(tf.errors.DataLossError, match="at most"):
        tf.saved_model.load(edited(EXPORTS / "tf1_model", tmp_path, edit))


@pytest.mark.parametrize(("depth", "calls"), [(2000, 1), (30, 2)])
def test_calls_that_nest_or_multiply_are_refused(tmp_path, depth, calls):
    def edit(graph):
        nodes_of(graph, "Relu")[0].op = "f0"
        for at in range(depth):
            inner = [{"name": f"n{i}", "op": f"f{at + 1}" if at + 1 < depth else "NoOp"} for i in range(calls)]
            graph.graph_def.library.function.add(signature={"name": f"f{at}"}, node_def=inner)

    with pytest.raises(tf.errors.DataLossError, match="nest more than"):
        tf.saved_model.load(edited(EXPORTS / "tf1_model", tmp_path, edit))


def test_names_stay_out_of_generated_code(tmp_path):
    def edit(graph):
        name = '"}\n; ret void @x %y'
        signature = graph.signature_def.pop("serving_default")
        graph.signature_def[name].CopyFrom(signature)
        graph.signature_def[name].inputs[name].CopyFrom(graph.signature_def[name].inputs.pop("features"))
        for node in graph.graph_def.node:
            node.name = name if node.name == "hidden" else node.name
            node.input[:] = [name if x == "hidden" else x for x in node.input]

    ((name, function),) = tf.saved_model.load(edited(EXPORTS / "tf1_model", tmp_path, edit)).signatures.items()
    np.testing.assert_allclose(np.sum(function(**{name: tf.ones([3, 4])})["scores"]), 3, rtol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_text_format(tmp_path, encoding):
    binary = edited(EXPORTS / "tf1_model", tmp_path) / "saved_model.pb"
    text = text_format.MessageToString(message_class("SavedModel").FromString(binary.read_bytes()))
    binary.with_suffix(".pbtxt").write_text(text, encoding, newline="\r\n")
    binary.unlink()
    assert len(tf.saved_model.load(binary.parent).variables) == 3


def mutate(message, rng):
    """Change one field, at any depth, so that the file still parses."""
    field, value = rng.choice(message.ListFields())
    if field.message_type is not None and field.message_type.GetOptions().map_entry:
        inner = value[rng.choice(sorted(value))]
    else:
        inner = rng.choice(value) if hasattr(value, "extend") else value
    if hasattr(inner, "ListFields") and inner.ListFields() and rng.random() < 0.9:
        mutate(inner, rng)
    elif hasattr(value, "extend") and rng.random() < 0.7:
        del value[rng.randrange(len(value))]
    elif type(value) is int and field.enum_type is None:
        setattr(message, field.name, rng.choice([1, 7, 2**31 - 1]))
    else:
        message.ClearField(field.name)


@pytest.mark.parametrize("source", [HERE / "objects", HERE / "session", EXPORTS / "text"], ids=lambda x: x.name)
def test_altered_models_load_or_are_refused(tmp_path, source, rounds=12):
    rng, file = random.Random(6), edited(source, tmp_path) / "saved_model.pb"
    original, refused = file.read_bytes(), 0
    for _ in range(rounds):
        model = message_class("SavedModel").FromString(original)
        graph = model.meta_graphs[0]
        for _ in range(6):
            mutate(
                rng.choice(
                    [part for part in (graph.graph_def, graph.object_graph_def) if part.ListFields()] or [graph]
                ),
                rng,
            )
        file.write_bytes(model.SerializeToString())
        try:
            loaded = tf.saved_model.load(file.parent)
            functions = [x for x in vars(loaded).values() if hasattr(x, "concrete_functions")]
            traces = [
                *getattr(loaded, "signatures", {}).values(),
                *(x for f in functions for x in f.concrete_functions),
            ]
            assert all(trace.graph for trace in traces)
        except (tf.errors.OpError, NotImplementedError):
            refused += 1
    assert refused


def test_a_compressed_index_block():
    packed = bytes([13, 1 << 2, *b"ab", (7 - 4) << 2 | 1, 2, (4 - 1) << 2 | 2, 9, 0])
    assert snappy.decompress(packed) == b"ababababaabab"
    for end in range(len(packed)):
        with pytest.raises(ValueError, match=r"cut short|wrong length"):
            snappy.decompress(packed[:end])


def test_an_inner_function_with_a_missing_op_fails_only_when_used(tmp_path):
    root, source = tf.Module(), tmp_path / "source"
    root.outer, root.layer = tf.function(lambda x: x + 1, [tf.TensorSpec([])]), tf.Module()
    root.layer.adapt = tf.function(tf.tanh, [tf.TensorSpec([])])
    tf.saved_model.save(root, source, signatures={})
    model = tf.saved_model.load(edited(source, tmp_path, lambda x: setattr(nodes_of(x, "Tanh")[0], "op", "Blur")))
    assert model.outer(1.0) == 2
    with pytest.raises(tf.errors.NotFoundError, match="Blur"):
        model.layer.adapt(1.0)
