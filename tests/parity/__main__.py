"""Compare tensorbrook with TensorFlow, and fail on any difference that differences.toml does not give a reason for."""

import argparse
import fnmatch
import os
import pickle
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from parity import compare, exchange, page
from parity.probes import FAMILIES, Unanswered

HERE = Path(__file__).parent
SETTINGS = {
    "TF_ENABLE_ONEDNN_OPTS": "0",  # oneDNN's kernels, and with them the answers, vary with the processor
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    # A kernel that reads memory before writing it then gives the same wrong answer on every run.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165",
}


def ask(pythons, folder, module, *arguments):
    """What each library answers to a module, given the interpreter that has it. They work at the same time."""
    environment = os.environ | SETTINGS | {"PYTHONPATH": str(HERE.parent), "TENSORBROOK_CACHE_DIR": folder}
    runs = {}
    for library, python in pythons.items():
        with Path(folder, f"{library}.log").open("w") as log:
            command = [python, "-m", f"parity.{module}", library, Path(folder, f"{library}.answers"), *arguments]
            runs[library] = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    for library in [library for library, run in runs.items() if run.wait()]:
        sys.exit(f"{library} could not be observed:\n{Path(folder, f'{library}.log').read_text()[-4000:]}")
    return {library: pickle.loads(Path(folder, f"{library}.answers").read_bytes()) for library in pythons}


def aligned(their_families, our_families):
    """Each library's answers under our keys. Some examples take the name of a function, which may differ."""
    theirs, ours = {}, {}
    for reference, mine in zip(their_families, our_families, strict=True):
        is_loaded = all(key[1] != "import" for key in (*reference, *mine))
        theirs.update(zip(mine, reference.values(), strict=True) if is_loaded else reference)
        ours.update(mine)
    return theirs, ours


def excuses(pattern, difference):
    """A pattern that names no result stands for all of them."""
    return any(fnmatch.fnmatchcase(name, pattern) for name in (difference.name, difference.name.rsplit(":", 1)[0]))


def main():
    parser = argparse.ArgumentParser(prog="parity", description=__doc__)
    parser.add_argument("--tensorflow", required=True, metavar="PYTHON", help="an interpreter that has TensorFlow")
    parser.add_argument("--page", type=Path, help="write the compatibility page here")
    parser.add_argument("--all", action="store_true", help="also show the differences that are on purpose")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="files of tests/ops/examples; by default all")
    options = parser.parse_args()
    if unknown := set(options.families) - set(FAMILIES):
        parser.error(f"there is no family {', '.join(sorted(unknown))}; choose from {', '.join(FAMILIES)}")
    listed = tomllib.loads((HERE / "differences.toml").read_text())
    patterns = [pattern for entries in listed.values() for entry in entries for pattern in entry.get("checks", [])]

    pythons = {"tensorflow": options.tensorflow, "tensorbrook": sys.executable}
    families = options.families or FAMILIES
    with tempfile.TemporaryDirectory() as folder:
        observed = ask(pythons, folder, "observe", *families)
        written, read = (ask(pythons, folder, "exchange", step, *families) for step in ("write", "read"))
    (version, their_families, their_names), (our_version, our_families, our_names) = observed.values()
    if version.split(".")[:2] != our_version.split(".")[:2]:
        sys.exit(f"{options.tensorflow} has TensorFlow {version}, but the specification is {our_version}")
    their_answers, our_answers = aligned(their_families, our_families)
    signatures = list(compare.of_signatures(their_names, our_names))
    found = [*compare.of_examples(their_answers, our_answers), *signatures]
    found += exchange.differences(written, read, families, {"tensorflow": their_answers, "tensorbrook": our_answers})
    unlisted = [x for x in found if not any(excuses(pattern, x) for pattern in patterns)]

    for difference in found if options.all else unlisted:
        print(f"{difference.name}  {difference.detail}")
    if not options.families:
        for pattern in patterns:
            if not any(excuses(pattern, x) for x in found):
                print(f"note: nothing differs at {pattern}")
    compared = [key for key, x in their_answers.items() if key in our_answers and not isinstance(x, Unanswered)]
    print(
        f"{len(compared)} probes of {len({key[0] for key in compared})} examples and "
        f"{len(their_names.keys() & our_names.keys())} names compared with TensorFlow {version}; it left "
        f"{len(our_answers) - len(compared)} probes unanswered. {len(found) - len(unlisted)} differences are listed."
    )
    if options.page:
        options.page.write_text(page.render(version, their_names, our_names, signatures, listed))
    if unlisted:
        sys.exit(f"{len(unlisted)} are not. Mend them, or give their reasons in tests/parity/differences.toml.")


if __name__ == "__main__":
    main()
