#!/usr/bin/env python3
"""Time saving and restoring a 1 GB checkpoint, on tensorbrook and on TensorFlow.

    checkpoints.py --tensorflow PEERS/bin/python

Each figure is the best of three fresh processes. TensorFlow does not sync its files, so our time in `fsync` is apart.
Peak memory includes the variables themselves.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time

VARIABLES, ELEMENTS, ROUNDS = 50, 5_000_000, 3


def measure(module: str) -> dict[str, float]:
    tf, syncs, fsync = importlib.import_module(module), [], os.fsync

    def timed_fsync(descriptor: int) -> None:
        began = time.perf_counter()
        fsync(descriptor)
        syncs.append(time.perf_counter() - began)

    os.fsync = timed_fsync
    checkpoint = tf.train.Checkpoint(weights=[tf.Variable(tf.fill([ELEMENTS], i + 0.5)) for i in range(VARIABLES)])
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        prefix = checkpoint.write(f"{folder}/model")
        saved = time.perf_counter()
        checkpoint.read(prefix).assert_consumed()
        restored = time.perf_counter()
    return {
        "save, s": saved - began - sum(syncs),
        "sync, s": sum(syncs),
        "restore, s": restored - saved,
        "peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tensorflow", required=True, metavar="INTERPRETER")
    engines = {"tensorbrook": sys.executable, "tensorflow": parser.parse_args().tensorflow}
    runs: dict[str, list[dict[str, float]]] = {module: [] for module in engines}
    for _ in range(ROUNDS):
        for module, python in engines.items():
            output = subprocess.run([python, __file__, "--measure", module], capture_output=True, check=True).stdout
            runs[module].append(json.loads(output))
    print(f"{'':18}" + "".join(f"{module:>14}" for module in engines))
    for figure in runs["tensorbrook"][0]:
        print(f"{figure:18}" + "".join(f"{min(run[figure] for run in runs[module]):14.2f}" for module in engines))


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[2]))) if sys.argv[1:2] == ["--measure"] else main()
