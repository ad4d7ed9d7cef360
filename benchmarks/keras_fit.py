#!/usr/bin/env python3
"""Time an epoch of Keras's `fit` on tensorbrook and on Keras's own back ends, taking turns, and check that they agree.

    keras_fit.py --python tensorbrook=.venv/bin/python --python tf,tf-xla,torch,jax=PEERS/bin/python [MODEL...]

Every engine runs in a process of its own, from the same weights on the same NumPy arrays. A cell is the best of four
calls of `fit`, in milliseconds a step. The first call, in brackets, includes tracing and compiling from an empty cache.
The last columns are the times of TensorFlow and of the fastest peer over tensorbrook's: above 1, we are ahead.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from compare import ROUNDS, ask, environment, lead

BACKENDS = {"tensorbrook": "tensorflow", "tf": "tensorflow", "tf-xla": "tensorflow", "torch": "torch", "jax": "jax"}
CLASSES, WORDS = 10, 5000


def mlp(keras, rng):
    layers = keras.layers
    stack = [keras.Input([784]), layers.Dense(256, "relu"), layers.Dense(128, "relu"), layers.Dense(CLASSES, "softmax")]
    return keras.Sequential(stack), rng.random((12800, 784), np.float32), 64


def convnet(keras, rng):
    layers, stack = keras.layers, [keras.Input([28, 28, 1])]
    for filters in (32, 64):
        stack += [layers.Conv2D(filters, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D()]
    stack += [layers.Flatten(), layers.Dense(CLASSES, "softmax")]
    return keras.Sequential(stack), rng.random((1920, 28, 28, 1), np.float32), 64


def lstm(keras, rng):
    layers = keras.layers
    stack = [keras.Input([60], dtype="int32"), layers.Embedding(WORDS, 64), layers.LSTM(128)]
    return keras.Sequential([*stack, layers.Dense(CLASSES, "softmax")]), rng.integers(0, WORDS, (960, 60)), 32


def transformer(keras, rng):
    layers, width = keras.layers, 64
    words = keras.Input([64], dtype="int32")
    x = layers.Embedding(WORDS, width)(words)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, width // 4)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))
    scores = layers.Dense(CLASSES, "softmax")(layers.GlobalAveragePooling1D()(x))
    return keras.Model(words, scores), rng.integers(0, WORDS, (640, 64)), 32


MODELS = {build.__name__: build for build in (mlp, convnet, lstm, transformer)}


def prepare(keras, name, jit_compile="auto"):
    """A compiled model, and the arguments of its `fit`."""
    rng = np.random.default_rng(0)
    model, x, batch = MODELS[name](keras, rng)
    for weight in model.trainable_weights:
        if len(weight.shape) > 1:
            weight.assign(rng.normal(0, 0.05, weight.shape).astype(np.float32))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=jit_compile)
    return model, {"x": x, "y": rng.integers(0, CLASSES, len(x)), "batch_size": batch, "shuffle": False, "verbose": 0}


def serve(engine):
    """Answer each of the parent's requests with an epoch: of a new model if one is named, or else of the last."""
    if engine == "tensorbrook":
        importlib.import_module("tensorbrook").install_as_tensorflow()
    keras = importlib.import_module("keras")
    for line in sys.stdin:
        if request := json.loads(line):
            model, arguments = prepare(keras, request["name"], engine == "tf-xla" or "auto")
        began = time.perf_counter()
        (loss,) = model.fit(**arguments).history["loss"]
        seconds = time.perf_counter() - began
        step = seconds * arguments["batch_size"] / len(arguments["x"])
        print(json.dumps({"seconds": seconds, "step": step, "loss": loss}), flush=True)


def start(engine, python, folder):
    env = environment(engine, folder) | {"KERAS_BACKEND": BACKENDS[engine], "KERAS_HOME": folder}
    command = [python, __file__, "--serve"]
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def measure(workers, name):
    row = {engine: ask(worker, {"name": name}) for engine, worker in workers.items()}
    losses = {engine: cell["loss"] for engine, cell in row.items()}
    if not all(math.isclose(loss, statistics.median(losses.values()), rel_tol=1e-2) for loss in losses.values()):
        sys.exit(f"{name}: the engines disagree on the first epoch's loss: {losses}")
    for _ in range(ROUNDS):
        for engine, worker in workers.items():
            row[engine]["step"] = min(row[engine]["step"], ask(worker, {})["step"])
    return row


def leads(row):
    """How far tensorbrook is ahead of TensorFlow, and of the fastest peer."""
    return lead({engine: cell for engine, cell in row.items() if engine in ("tensorbrook", "tf")}), lead(row)


def show(label, cells):
    print(f"{label:26}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--python", action="append", required=True, metavar="ENGINE[,ENGINE]=INTERPRETER")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        entries = (entry.partition("=") for entry in args.python)
        workers = {name: start(name, python, folder) for names, _, python in entries for name in names.split(",")}
        show("ms a step (first epoch, s)", [*workers, "over tf", "over the best"])
        ratios = []
        for name in args.models:
            row = measure(workers, name)
            ratios.append(leads(row))
            cells = [f"{cell['step'] * 1e3:.2f} ({cell['seconds']:.1f})" for cell in row.values()]
            show(name, cells + [f"{ratio:.2f}" if ratio else "-" for ratio in ratios[-1]])
        for worker in workers.values():
            worker.communicate()
    means = [f"{statistics.geometric_mean(column):.2f}" if all(column) else "-" for column in zip(*ratios, strict=True)]
    show("geometric mean", [""] * len(workers) + means)


if __name__ == "__main__":
    serve(os.environ["BENCH_ENGINE"]) if sys.argv[1:] == ["--serve"] else main()
