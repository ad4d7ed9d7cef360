#!/usr/bin/env python3
"""Time the same input pipelines on tensorbrook and TensorFlow, taking turns, and check that they agree.

    pipelines.py --python tensorbrook=.venv/bin/python --python tf=PEERS/bin/python [CASE...]

Every engine runs in a process of its own. A cell is the best pass over the dataset, in milliseconds, and then the
first, which includes any compiling. "lead" is TensorFlow's best over tensorbrook's: above 1, we are ahead.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from compare import ROUNDS, ask, environment

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}

# Each case takes the engine, a seeded NumPy generator and an empty directory, and returns a dataset.
CASES: dict[str, Callable[[Any, Any, Path], Any]] = {}


def case(make: Callable[[Any, Any, Path], Any]) -> Callable[[Any, Any, Path], Any]:
    CASES[make.__name__] = make
    return make


def digits(tf: Any, rng: Any, count: int = 30_000) -> Any:
    return tf.data.Dataset.from_tensor_slices(
        (rng.integers(0, 256, (count, 28, 28), "uint8"), rng.integers(0, 10, count))
    )


def scaling(tf: Any) -> Callable[[Any, Any], Any]:
    return lambda image, label: (tf.cast(image, tf.float32) / 255, label)


@case
def slices(tf: Any, rng: Any, directory: Path) -> Any:
    return digits(tf, rng, 3_000)


@case
def shuffle_batch(tf: Any, rng: Any, directory: Path) -> Any:
    return digits(tf, rng).shuffle(10_000, seed=1).batch(32)


@case
def shuffle_map_batch(tf: Any, rng: Any, directory: Path) -> Any:
    rows = digits(tf, rng).shuffle(10_000, seed=1).map(scaling(tf), tf.data.AUTOTUNE)
    return rows.batch(32).prefetch(tf.data.AUTOTUNE)


@case
def map_cache_shuffle(tf: Any, rng: Any, directory: Path) -> Any:
    return digits(tf, rng).map(scaling(tf)).cache().shuffle(10_000, seed=1).batch(128)


@case
def batch_map(tf: Any, rng: Any, directory: Path) -> Any:
    return digits(tf, rng).shuffle(10_000, seed=1).repeat(2).batch(32).map(scaling(tf)).prefetch(2)


@case
def random_flips(tf: Any, rng: Any, directory: Path) -> Any:
    def flipped(image: Any, label: Any) -> Any:
        return tf.image.random_flip_left_right(image[..., None], seed=1), label

    return digits(tf, rng, 10_000).map(flipped).batch(32)


@case
def gathered_batches(tf: Any, rng: Any, directory: Path) -> Any:
    """How Keras reads NumPy arrays."""
    positions = tf.data.Dataset.from_tensor_slices(rng.permutation(64_000).reshape(-1, 32))
    arrays = tf.data.Dataset.from_tensors((rng.random((64_000, 16), "float32"), rng.integers(0, 10, 64_000))).repeat()
    pairs = tf.data.Dataset.zip(positions, arrays)
    return pairs.map(lambda at, xs: [tf.gather(x, at) for x in xs], tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


@case
def sliding_windows(tf: Any, rng: Any, directory: Path) -> Any:
    windows = tf.data.Dataset.from_tensor_slices(rng.random(4_000, "float32")).window(20, 1, drop_remainder=True)
    return windows.flat_map(lambda window: window.batch(20)).map(lambda x: (x[:-1], x[-1])).batch(32)


@case
def interleaved(tf: Any, rng: Any, directory: Path) -> Any:
    return tf.data.Dataset.range(10).interleave(lambda n: tf.data.Dataset.range(n, n + 10_000), 4).batch(32)


@case
def padded_sequences(tf: Any, rng: Any, directory: Path) -> Any:
    return tf.data.Dataset.from_tensor_slices(rng.integers(1, 50, 20_000)).map(tf.range).padded_batch(32)


@case
def generator(tf: Any, rng: Any, directory: Path) -> Any:
    rows = rng.random((2_000, 16), "float32")
    return tf.data.Dataset.from_generator(lambda: rows, output_signature=tf.TensorSpec([16])).batch(32).prefetch(2)


def examples(tf: Any, rng: Any, directory: Path) -> tuple[Any, Callable[[Any], Any]]:
    """A dataset of 20,000 serialised examples, and its parser."""
    with tf.io.TFRecordWriter(path := str(directory / "examples.tfrecord")) as writer:
        for _ in range(20_000):
            features = {
                "label": {"int64_list": {"value": rng.integers(0, 1000, 1)}},
                "tokens": {"int64_list": {"value": rng.integers(0, 30_000, 16)}},
                "numbers": {"float_list": {"value": rng.random(16)}},
                "pixels": {"bytes_list": {"value": [rng.bytes(784)]}},
            }
            writer.write(tf.train.Example(features={"feature": features}).SerializeToString())
    fixed = tf.io.FixedLenFeature
    specs = {"label": fixed([], tf.int64), "tokens": fixed([16], tf.int64), "numbers": fixed([16], tf.float32)}
    specs["pixels"] = fixed([], tf.string)
    return tf.data.TFRecordDataset(path), lambda records: tf.io.parse_example(records, specs)


@case
def records_batch_parse(tf: Any, rng: Any, directory: Path) -> Any:
    records, parse = examples(tf, rng, directory)
    return records.batch(128).map(parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


@case
def records_parse_batch(tf: Any, rng: Any, directory: Path) -> Any:
    records, parse = examples(tf, rng, directory)
    return records.map(parse, tf.data.AUTOTUNE).shuffle(1000, seed=1).batch(32).prefetch(tf.data.AUTOTUNE)


def table(rng: Any, directory: Path) -> str:
    """A file of 30,000 rows: a word, three integers and six floats."""
    rows = (
        [rng.choice(["red", "green", "blue"]), *rng.integers(0, 10_000, 3), *rng.normal(size=6).round(5)]
        for _ in range(30_000)
    )
    (path := directory / "table.csv").write_text(
        "".join(",".join(map(str, row)) + "\n" for row in ["abcdefghij", *rows])
    )
    return str(path)


COLUMNS = ["", *[0] * 3, *[0.0] * 6]


@case
def csv_dataset(tf: Any, rng: Any, directory: Path) -> Any:
    return tf.data.experimental.CsvDataset(table(rng, directory), COLUMNS, header=True).batch(128)


@case
def csv_inferred(tf: Any, rng: Any, directory: Path) -> Any:
    return tf.data.experimental.make_csv_dataset(
        table(rng, directory), 32, label_name="b", num_epochs=1, shuffle_seed=1
    )


@case
def csv_lines(tf: Any, rng: Any, directory: Path) -> Any:
    lines = tf.data.TextLineDataset(table(rng, directory)).skip(1).batch(128)
    return lines.map(lambda batch: tuple(tf.io.decode_csv(batch, COLUMNS)), tf.data.AUTOTUNE)


@case
def jpeg_resize(tf: Any, rng: Any, directory: Path) -> Any:
    for number in range(128):
        blocks = rng.integers(0, 256, (75, 100, 3), "uint8").repeat(5, 0).repeat(5, 1)
        tf.io.write_file(str(directory / f"{number:03}.jpg"), tf.io.encode_jpeg(blocks, quality=75))

    def loaded(name: Any) -> Any:
        pixels = tf.io.decode_jpeg(tf.io.read_file(name), 3, dct_method="INTEGER_ACCURATE")  # so that engines agree
        return tf.image.resize(pixels, [224, 224]) / 255

    names = tf.data.Dataset.list_files(str(directory / "*.jpg"), shuffle=False).repeat(2)
    return names.map(loaded, tf.data.AUTOTUNE).batch(32).prefetch(tf.data.AUTOTUNE)


def fingerprint(tf: Any, dataset: Any) -> float:
    """A number that depends on the values and the order of the first elements."""
    leaves = (x for element in dataset.take(20) for x in tf.nest.flatten(element, expand_composites=True))
    numbers = (tf.strings.length(x) if x.dtype == tf.string else x for x in leaves)
    return sum(at * float(x.numpy().sum(dtype="float64")) for at, x in enumerate(numbers, 1))


def serve(engine: str, clock: str) -> None:
    """Answer the parent's requests, one JSON line each: build a dataset, or time a pass over it."""
    import numpy as np

    tf = importlib.import_module("tensorbrook" if engine == "tensorbrook" else "tensorflow")
    with tempfile.TemporaryDirectory() as directory:
        for line in sys.stdin:
            if request := json.loads(line):
                dataset = CASES[request["name"]](tf, np.random.default_rng(0), Path(tempfile.mkdtemp(dir=directory)))
            began = CLOCKS[clock]()
            deque(dataset, 0)
            answer = {"seconds": CLOCKS[clock]() - began}
            print(json.dumps(answer | {"value": fingerprint(tf, dataset) if request else 0}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--python", action="append", required=True, metavar="ENGINE=INTERPRETER")
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu is the fairer on a busy machine")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = {
            engine: subprocess.Popen([python, __file__, "--serve", args.clock], env=environment(engine, cache), **pipes)
            for engine, _, python in (entry.partition("=") for entry in args.python)
        }
        print(f"{'ms a pass (first)':22}" + "".join(f"{engine:>18}" for engine in [*workers, "lead"]))
        for name in args.cases:
            first = {engine: ask(worker, {"name": name}) for engine, worker in workers.items()}
            values = [answer["value"] for answer in first.values()]
            if not math.isclose(min(values), max(values), rel_tol=1e-4):
                sys.exit(f"{name}: the engines disagree: {values}")
            rounds = [{engine: ask(worker, {})["seconds"] for engine, worker in workers.items()} for _ in range(ROUNDS)]
            best = {engine: min(times[engine] for times in rounds) for engine in workers}
            cells = [f"{best[engine] * 1e3:.0f} ({first[engine]['seconds'] * 1e3:.0f})" for engine in workers]
            cells.append(f"{best['tf'] / best['tensorbrook']:.2f}" if len(best) == 2 else "-")
            print(f"{name:22}" + "".join(f"{cell:>18}" for cell in cells), flush=True)
        for worker in workers.values():
            worker.communicate()


if __name__ == "__main__":
    serve(os.environ["BENCH_ENGINE"], sys.argv[2]) if sys.argv[1:2] == ["--serve"] else main()
