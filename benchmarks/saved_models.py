#!/usr/bin/env python3
"""Compare tensorbrook with TensorFlow on models that Keras exported: outputs, latency, and time to the first answer.

    saved_models.py --tensorflow PEERS/bin/python [--folder FOLDER] [MODEL ...]

TensorFlow exports each model, with random weights, unless FOLDER has it. Each figure comes from a fresh process. The
time to the first answer is from starting the process, at batch 1; for tensorbrook, with an empty cache of compiled
code and then with a filled one. A latency is the median of the calls made in a few seconds.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MODELS = ("ResNet50", "MobileNetV2", "EfficientNetB0", "LSTM")
BATCHES = (1, 16)
SECONDS, WARM_UPS, FEWEST_CALLS = 2, 4, 5
TOLERANCE = 1e-3  # of the largest output


def export(name: str, folder: str) -> None:
    keras = importlib.import_module("keras")
    keras.utils.set_random_seed(0)
    if name == "LSTM":
        model = keras.Sequential([keras.Input((100, 64)), keras.layers.LSTM(256), keras.layers.Dense(10)])
    else:  # With random weights, a softmax would hide any difference.
        model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    model.export(folder, verbose=False)


def serve(engine: str, folder: str, batches: str) -> None:
    tf = importlib.import_module(engine)
    model = tf.saved_model.load(folder)
    function = model.signatures["serving_default"]
    ((key, spec),) = function.structured_input_signature[1].items()

    def answer(inputs: dict) -> np.ndarray:
        return function(**inputs)["output_0"].numpy()

    def caller(batch: int):
        x = tf.constant(np.random.default_rng(0).uniform(-1, 1, (batch, *spec.shape[1:])), tf.float32)
        return functools.partial(answer, {key: x})

    caller(1)()
    report = {"answered": time.time(), "latency": [], "outputs": []}
    for call in map(caller, json.loads(batches)):
        for _ in range(WARM_UPS):
            call()
        times = []
        while sum(times) < SECONDS or len(times) < FEWEST_CALLS:
            began = time.perf_counter()
            output = call()
            times.append(time.perf_counter() - began)
        report["latency"].append(statistics.median(times))
        report["outputs"] += output.ravel().tolist()
    print(json.dumps(report))


def run(python: str, *arguments: object, **environment: str) -> str:
    command = [python, __file__, "--child", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | environment)
    if result.returncode:
        sys.exit(f"{python} failed:\n{result.stderr}")
    return result.stdout


def measure(python: str, engine: str, folder: Path, batches: tuple[int, ...], cache: str) -> dict:
    began = time.time()
    report = json.loads(run(python, "serve", engine, folder, list(batches), TENSORBROOK_CACHE_DIR=cache))
    return report | {"first": report["answered"] - began}


def compare(name: str, folder: Path, tensorflow: str) -> bool:
    if not folder.exists():
        run(tensorflow, "export", name, folder, KERAS_BACKEND="tensorflow")
    with tempfile.TemporaryDirectory() as cache:
        cold = measure(sys.executable, "tensorbrook", folder, (), cache)
        ours = measure(sys.executable, "tensorbrook", folder, BATCHES, cache)
        theirs = measure(tensorflow, "tensorflow", folder, BATCHES, cache)
    error = np.abs(np.subtract(ours["outputs"], theirs["outputs"])).max() / np.abs(theirs["outputs"]).max()
    latencies = (f"{a * 1e3:.1f} / {b * 1e3:.1f}" for a, b in zip(ours["latency"], theirs["latency"], strict=True))
    first = f"{cold['first']:.1f}, {ours['first']:.1f} / {theirs['first']:.1f}"
    print(f"| {name} | {' | '.join(latencies)} | {first} | {error:.0e} |", flush=True)
    return bool(error <= TOLERANCE)


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        {"export": export, "serve": serve}[sys.argv[2]](*sys.argv[3:])
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tensorflow", required=True, help="a Python that has TensorFlow and Keras")
    parser.add_argument("--folder", type=Path, help="where to keep the exported models")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model called {min(unknown)}")
    columns = [*(f"batch {batch}, ms" for batch in BATCHES), "first answer, s (empty cache, filled)", "difference"]
    print(f"| tensorbrook / TensorFlow | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    with tempfile.TemporaryDirectory() as scratch:
        root = options.folder or Path(scratch)
        agree = [compare(name, root / name, options.tensorflow) for name in options.models or MODELS]
    if not all(agree):
        sys.exit("The outputs differ.")


if __name__ == "__main__":
    main()
