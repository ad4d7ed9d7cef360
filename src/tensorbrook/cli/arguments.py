"""Reads the command line."""

from __future__ import annotations

import argparse
import importlib.metadata
import sys
from collections.abc import Sequence

from tensorbrook.api.version import VERSION
from tensorbrook.cli.launch import run_module, run_script


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command with the given arguments, by default the process's own."""
    ours, theirs = _split(list(sys.argv[1:] if argv is None else argv))
    options = _parser().parse_args(ours)
    run = run_module if options.module else run_script
    run(options.program, theirs)


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Cut after the program's name. argparse's REMAINDER would drop a `--` that is meant for the program."""
    names = [index for index, word in enumerate(words) if not word.startswith("-")]
    end = names[1] + 1 if len(names) > 1 else len(words)
    return words[:end], words[end:]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tensorbrook", description="Run TensorFlow programs on tensorbrook.")
    version = f"tensorbrook {importlib.metadata.version('tensorbrook')}, with the API of TensorFlow {VERSION}"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        prog="tensorbrook run",
        usage="%(prog)s [-h] [-m] PROGRAM [ARGUMENT ...]",
        help="run a script or module in which `import tensorflow` gives tensorbrook",
        description="Run a program as Python would, except that `import tensorflow` gives tensorbrook. "
        "Everything after the program's name is passed to it.",
    )
    run.add_argument("-m", dest="module", action="store_true", help="PROGRAM is a module, as in `python -m`")
    run.add_argument("program", metavar="PROGRAM", help="a script, or a folder or zip file with a __main__.py")
    return parser
