#!/usr/bin/env python3
"""Draw the figures that `compare.py --json` wrote: each peer's time as a multiple of tensorbrook's."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    results = json.loads(args.figures.read_text())
    peers = [engine for engine in next(iter(results.values())) if engine != "tensorbrook"]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    for peer, marker in zip(peers, "osD^v", strict=False):
        ratios = [row[peer]["step"] / row["tensorbrook"]["step"] for row in results.values()]
        axes.scatter(ratios, list(results), label=peer, marker=marker, alpha=0.8)
    axes.axvline(1, color="black", label="tensorbrook")
    axes.set(xscale="log", xlabel="time of a step, as a multiple of tensorbrook's (further right is slower)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    figure.savefig(args.picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
