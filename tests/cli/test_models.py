"""`tensorbrook show` and `tensorbrook predict`."""

import json
import pickle
from xml.etree import ElementTree as ET

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.cli import main
from tensorbrook.lib.schema import message_class

HOSTILE = "</text><script>&\x1b\0"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    module, path = tf.Module(), str(tmp_path_factory.mktemp("a model"))
    module.w = tf.Variable([[0.1], [1]], name="w")
    dense = tf.function(lambda x: {HOSTILE: x @ module.w}, [tf.TensorSpec([None, 2], name="x")])
    specs = [tf.TensorSpec([None], tf.int8, "n"), tf.TensorSpec([None], tf.string, "s")]
    mixed = tf.function(lambda n, s: {"file": n + 1, "s": s + "!"}, specs)
    tf.saved_model.save(module, path, {"serving_default": dense, "mixed": mixed})
    return path


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        main(words)
        return capsys.readouterr().out

    return run


def test_show_lists_and_draws_with_names_escaped(run, model):
    lines = [" ".join(line.split()) for line in run("show", model, "--svg", "graph.svg").splitlines()]
    assert {"Signature mixed", "input x float32 [?, 2]", "Unsupported ops: none"} <= set(lines)
    assert "w/.ATTRIBUTES/VARIABLE_VALUE float32 [2, 1]" in lines
    assert all(line.isprintable() for line in lines)
    drawn = list(ET.parse("graph.svg").iter())
    assert {"Placeholder", "VarHandleOp", "MatMul", r"</text><script>&\x1b\x00"} <= {x.text for x in drawn}
    assert sum(x.tag.endswith("path") for x in drawn) == 3


def test_show_takes_checkpoints_and_frozen_graphs(run, tmp_path):
    prefix = tf.train.Checkpoint(v=tf.Variable([1, 2, 3])).save("saved/c")
    assert run("show", "saved") == run("show", prefix) == run("show", f"{prefix}.index")
    assert "Tensors: 2, with 4 elements" in run("show", prefix)
    graph = message_class("GraphDef")(node=[{"name": "a", "op": "Strange"}, {"name": "b", "op": "Odd", "input": ["a"]}])
    (tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    assert "Unsupported ops: Odd, Strange" in run("show", "frozen.pb", "--svg", "graph.svg")
    with pytest.raises(SystemExit, match="absent"):
        run("show", "absent")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_predict_reads_every_layout(run, model, tmp_path, encoding):
    rows = [[1, 0.0], [0, 2]]
    np.save("x.npy", rows)
    np.savez("named.npz", x=rows)
    sources = ["x.npy", "x=x.npy", "named.npz"]
    for at, value in enumerate([rows, {"x": rows}, {"inputs": rows}, {"instances": [{"x": row} for row in rows]}]):
        (tmp_path / f"{at}.json").write_text(json.dumps(value), encoding)
        sources.append(f"{at}.json")
    assert [json.loads(run("predict", model, x)) for x in sources] == [{HOSTILE: [[0.1], [2]]}] * len(sources)


def test_predict_takes_and_gives_strings(run, model, tmp_path):
    (tmp_path / "s.json").write_text('["é", {"b64": "/w=="}]', "utf-8")
    np.save("n.npy", [1, 2])
    words = "predict", model, "--signature", "mixed", "n=n.npy", "s=s.json"
    assert json.loads(run(*words)) == {"file": [2, 3], "s": ["é!", {"b64": "/yE="}]}
    run(*words, "--output", "out.npz")
    with np.load("out.npz") as written:
        assert {key: x.tolist() for key, x in written.items()} == {"file": [2, 3], "s": ["é!".encode(), b"\xff!"]}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"n": [1.5], "s": []}', "1.5, which that cannot hold"),
        ('{"n": [300], "s": []}', "takes int8"),
        ('{"n": [1, null], "s": []}', r"null at \[1\]"),
        ('{"n": ["1"], "s": []}', "'1' at"),
        ('{"n": [[1], 2], "s": []}', "differ in length"),
        ('{"n": [[1]], "s": []}', "takes the shape"),
        ('{"n": [1], "n": [2]}', "twice"),
        ('{"m": [1]}', "no input 'm'"),
        ('{"n": [1]}', r"no value is given for the inputs \['s'\]"),
        ("[1]", "NAME=FILE"),
        pytest.param("[" * 100_000, "recursion", id="deep"),
        ("", "neither"),
        (pickle.dumps([1]), "pickles are not read"),
        (np.array([{}]), "allow_pickle"),
    ],
)
def test_predict_refuses_what_it_would_have_to_change(run, model, tmp_path, contents, message):
    with (tmp_path / "input").open("wb") as file:
        if isinstance(contents, np.ndarray):
            np.save(file, contents)
        else:
            file.write(contents if isinstance(contents, bytes) else contents.encode())
    with pytest.raises(SystemExit, match=message):
        run("predict", model, "input", "--signature", "mixed")
