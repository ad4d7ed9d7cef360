#!/usr/bin/env python3
"""Compare tensorbrook's import time and installed size with TensorFlow's.

    footprint.py --tensorflow PEERS/bin/python

An import time is the best of several fresh processes, taking turns. A size adds up the files of a package and of all
that it requires, without extras, as pip installed them.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement

ROUNDS = 5
TIME_IMPORT = "import time; began = time.perf_counter(); import {}; print(time.perf_counter() - began)"
DISTRIBUTIONS = {"tensorbrook": "tensorbrook", "tensorflow": "tensorflow-cpu"}


def output_of(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout


def installed_bytes(package: str) -> int:
    """Measure `package` and its requirements in this interpreter's environment."""
    # An editable install doesn't list its source files.
    files = set(Path(importlib.util.find_spec(package).origin).parent.resolve().rglob("*"))
    pending, seen = [DISTRIBUTIONS[package]], set()
    while pending:
        distribution = importlib.metadata.distribution(pending.pop())
        if distribution.name in seen:
            continue
        seen.add(distribution.name)
        files.update(Path(file.locate()).resolve() for file in distribution.files)
        requirements = map(Requirement, distribution.requires or [])
        pending += [each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})]
    return sum(file.stat().st_size for file in files if file.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--tensorflow", metavar="INTERPRETER", help="a Python that has the real TensorFlow")
    mode.add_argument("--bytes", choices=DISTRIBUTIONS, help="print only the size of a package installed here")
    args = parser.parse_args()
    if args.bytes:
        print(installed_bytes(args.bytes))
        return

    pythons = {"tensorbrook": sys.executable, "tensorflow": args.tensorflow}
    seconds = {package: [] for package in pythons}
    for _ in range(ROUNDS):
        for package, python in pythons.items():
            seconds[package].append(float(output_of(python, "-c", TIME_IMPORT.format(package))))
    rows = {
        "import, ms": [min(times) * 1e3 for times in seconds.values()],
        "installed, MB": [int(output_of(python, __file__, "--bytes", name)) / 1e6 for name, python in pythons.items()],
    }
    print(f"{'':26}" + "".join(f"{heading:>18}" for heading in [*pythons, "lead"]))
    for label, (ours, theirs) in rows.items():
        print(f"{label:26}{ours:18.0f}{theirs:18.0f}{theirs / ours:18.2f}")


if __name__ == "__main__":
    main()
