"""Saving models and loading them again here. `make test-parity` loads the same models in TensorFlow."""

import errno
import os
import shutil
import signal

import numpy as np
import pytest

import tensorbrook as tf
from parity import models
from tensorbrook.ops import filesystem
from tensorbrook.saving.models.files import Folder


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # no power is cut here


def assert_same(found, expected):
    for x, y in zip(found, expected, strict=True):
        x, y = (np.asarray(tf.convert_to_tensor(each).numpy()) for each in (x, y))
        np.testing.assert_allclose(x, y, 1e-4, 1e-5) if x.dtype.kind == "f" else np.testing.assert_array_equal(x, y)


@pytest.mark.parametrize("kind", models.MODELS)
def test_a_model_does_the_same_after_two_generations_and_in_a_session(tmp_path, kind):
    model, second = models.save(kind, tmp_path), tmp_path / "second [é] copy"
    loaded = tf.saved_model.load(tmp_path / "model")
    tf.saved_model.save(loaded, second, signatures=loaded.signatures)
    expected, served = kind.use(model), models.by_signature(kind, loaded)
    for other in set(tmp_path.iterdir()) - {second}:
        shutil.rmtree(other)
    assert_same(kind.use(tf.saved_model.load(second)), expected)
    assert_same(models.by_session(kind, str(second), None), served)


def numbered(number, folder):
    """A model with its number in its graph, its variables and its assets."""
    (folder / "note").write_text(str(number))
    (folder / f"note {number}").write_text(str(number))
    model = tf.Module()
    model.v, model.notes = tf.Variable(number), [tf.saved_model.Asset(folder / x) for x in ("note", f"note {number}")]
    model.f = tf.function(lambda: [number, model.v, *(tf.io.read_file(x.asset_path) for x in model.notes)], [])
    return model


def number_at(path):
    (number,) = {int(x.numpy()) for x in tf.saved_model.load(path).f()}
    return number


def stopped_after(steps, fate, monkeypatch, action):
    """Whether `action` finishes, in a child that has only so many steps on the file system."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    left = iter(range(steps))
    for name in ("sync", "replace", "remove", "remove_tree", "duplicate", "link"):

        def step(*arguments, original=getattr(filesystem.Local, name)):  # noqa: B008
            if next(left, None) is None:
                if fate == "killed":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise OSError(errno.ENOSPC, "No space left on device")
            return original(*arguments)

        monkeypatch.setattr(filesystem.Local, name, step)
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize(("fate", "overwrites"), [("killed", True), ("disk full", True), ("killed", False)])
def test_a_save_that_stops_at_any_step_loses_nothing(tmp_path, monkeypatch, fate, overwrites):
    def files_of(folder):
        named = (x for x in folder.rglob("*") if x.is_file() and x.name != "fingerprint.pb")
        return {x.relative_to(folder): x.read_bytes() for x in named}.items()

    path, old, new = tmp_path / "model", tmp_path / "old", tmp_path / "new"
    for name in ("README", "assets/mine", "variables/mine"):
        for folder in (old, new):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("the user's")
    if overwrites:
        tf.saved_model.save(numbered(1, tmp_path), old)
    tf.saved_model.save(model := numbered(2, tmp_path), new)
    before, after, seen = files_of(old), files_of(new), []
    for steps in range(200):
        shutil.copytree(old, path)
        finished = stopped_after(steps, fate, monkeypatch, lambda: tf.saved_model.save(model, path))
        seen.append(after <= files_of(path))
        assert seen[-1] or (before <= files_of(path) and tf.saved_model.contains_saved_model(path) == overwrites)
        if finished or steps % 16 == 0:
            assert not (seen[-1] or overwrites) or number_at(path) == 1 + seen[-1]
            tf.saved_model.save(model, path)  # which clears up
            assert after <= files_of(path)
            assert not [x for x in path.rglob("*") if x.is_symlink() or x.name.startswith(".")]
        shutil.rmtree(path)
        if finished:
            break
    assert finished
    assert seen == sorted(seen)
    assert seen.index(True) > 15


def test_a_remote_folder_and_the_current_one_are_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in ("memory://models/a [1] é", "."):
        for number in (1, 2):
            tf.saved_model.save(numbered(number, tmp_path), path)
            assert number_at(path) == number
        assert not [name for name in tf.io.gfile.listdir(path) if name.startswith(".")]
    tf.saved_model.save(tf.saved_model.load("."), ".")
    assert number_at(".") == 2


def test_a_missing_asset_leaves_the_old_model(tmp_path):
    tf.saved_model.save(numbered(1, tmp_path), tmp_path / "model")
    model = numbered(2, tmp_path)
    (tmp_path / "note 2").unlink()
    with pytest.raises(tf.errors.NotFoundError, match="note 2"):
        tf.saved_model.save(model, tmp_path / "model")
    assert number_at(tmp_path / "model") == 1


def test_options_and_the_fingerprint(tmp_path):
    model = models.CustomGradients(tmp_path)
    options = tf.saved_model.SaveOptions(
        function_aliases={"main": model.serve}, extra_tags=["gpu"], experimental_custom_gradients=False
    )
    prints = []
    for step in (0, 0, 1):
        model.v.assign_add([step] * 3)
        tf.saved_model.save(model, tmp_path, options=options)
        prints.append(tf.saved_model.experimental.read_fingerprint(tmp_path))
    assert prints[0] == prints[1] != prints[2]
    assert prints[0].graph_def_program_hash == prints[2].graph_def_program_hash
    info = Folder(tmp_path).meta_graph(["serve", "gpu"]).meta_info_def
    assert list(info.function_aliases.values()) == ["main"]
    with pytest.raises(LookupError, match="without the custom gradient"):
        models.CustomGradients.use(tf.saved_model.load(tmp_path))


def test_variables_made_by_the_first_trace_are_saved(tmp_path):
    class Late(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec([])])
        def __call__(self, x):
            if not hasattr(self, "v"):
                self.v = tf.Variable(3.0)
            return self.v * x + tf.random.uniform([], 0, 1e-9, seed=1)

    tf.saved_model.save(Late(), tmp_path)
    assert tf.saved_model.load(tmp_path)(2.0) == 6


def test_a_wrapped_graph_is_saved(tmp_path):
    model = tf.Module()
    model.f = tf.compat.v1.wrap_function(lambda x: x * tf.Variable(3.0), [tf.TensorSpec([], name="x")])
    model.v = model.f.variables
    tf.saved_model.save(model, tmp_path, signatures=model.f)
    loaded = tf.saved_model.load(tmp_path)
    assert loaded.f(2.0) == loaded.signatures["serving_default"](x=2.0)["output_0"] == 6


def test_unnamed_inputs_get_tensorflows_names(tmp_path):
    one, model = tf.TensorSpec([]), tf.Module()
    model.f = tf.function(lambda d, *rest: d["a"] - d["b"] * rest[0], [{"b": one, "a": one}, one])
    tf.saved_model.save(model, tmp_path)
    assert tf.saved_model.load(tmp_path).signatures["serving_default"](d=7.0, d_1=2.0, rest_0=3.0)["output_0"] == 1


def test_what_cannot_be_saved_is_named(tmp_path):
    stray, model = tf.Variable(1.0, name="stray"), tf.Module()
    model.f = tf.function(lambda: stray + 1, input_signature=[])
    with pytest.raises(AssertionError, match="untracked resource: stray"):
        tf.saved_model.save(model, tmp_path)
    model.f = tf.function(lambda x: {"a": [x]})
    with pytest.raises(ValueError, match="input_signature"):
        tf.saved_model.save(model, tmp_path, signatures=model.f)
    with pytest.raises(ValueError, match="flat sequence"):
        tf.saved_model.save(model, tmp_path, signatures=model.f.get_concrete_function(tf.TensorSpec([])))
    model.f = tf.function(lambda: tf.numpy_function(float, [1.0], tf.float64), input_signature=[])
    with pytest.raises(NotImplementedError, match="PyFunc"):
        tf.saved_model.save(model, tmp_path)
    assert not list(tmp_path.iterdir())
