"""The `tensorbrook` command."""

from tensorbrook.cli.arguments import main

__all__ = ["main"]
