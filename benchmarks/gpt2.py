#!/usr/bin/env python3
"""Check that examples/gpt2.py picks the same tokens as the transformers library, and time both, taking turns.

    gpt2.py --transformers PEERS/bin/python

Each runs in a process of its own, in float32, with a key-value cache. A cell is the best round's new tokens a second,
with the time to read the prompt included. "lead" is ours over theirs. A first, untimed round does the compiling.
"""

from __future__ import annotations

import argparse
import json
import math
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from compare import ask, environment

STORY = (
    "The keeper of the lighthouse climbed the stairs at dusk, as he had done every evening for thirty years. "
    "He trimmed the wick, wiped the salt from the glass and wrote the weather in his book. "
)
PROMPTS = {
    "one token": "Although",
    "sentence": "The best way to learn a new language is",
    "code": "import numpy as np\n\ndef softmax(x):\n    return",
    "accents": "The café in São Paulo charged €4 for a crème brûlée, which",
    "long": f"{STORY * 5}But on the night of the storm, he saw",
}

Generate = Callable[[list[int]], list[int]]


def on_tensorbrook(name: str, count: int) -> tuple[Callable[[str], list[int]], Generate]:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "gpt2.py"))
    tokenizer = example["load_tokenizer"](name)
    capacity = max(len(tokenizer.encode(prompt).ids) for prompt in PROMPTS.values()) + count
    model = example["GPT2"](example["load_config"](name), example["load_weights"](name), capacity)
    return lambda text: tokenizer.encode(text).ids, lambda prompt: list(model.generate(prompt, count))


def on_transformers(name: str, count: int) -> tuple[Callable[[str], list[int]], Generate]:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    @torch.inference_mode()
    def generate(prompt: list[int]) -> list[int]:
        ids = torch.tensor([prompt])
        options = {"max_new_tokens": count, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
        return model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, len(prompt) :].tolist()

    return tokenizer.encode, generate


ENGINES = {"tensorbrook": on_tensorbrook, "transformers": on_transformers}


def serve(engine: str, name: str, count: int) -> None:
    """Continue each prompt that the parent sends, one JSON line each way."""
    encode, generate = ENGINES[engine](name, count)
    for line in sys.stdin:
        prompt = encode(json.loads(line)["text"])
        began = time.perf_counter()
        tokens = generate(prompt)
        print(json.dumps({"prompt": prompt, "tokens": tokens, "seconds": time.perf_counter() - began}), flush=True)


def measure(workers: dict[str, Popen[str]], label: str, rounds: int) -> tuple[int, int, list[float]]:
    """The lengths of the prompt and of what followed, and each engine's rate. Every round's tokens must agree."""
    best = [math.inf] * len(workers)
    for round in range(rounds + 1):
        answers: list[Any] = [ask(worker, {"text": PROMPTS[label]}) for worker in workers.values()]
        ours, theirs = answers
        for part in ("prompt", "tokens"):
            if ours[part] != theirs[part]:
                sys.exit(f"{label}: the {part} differ\ntensorbrook:  {ours[part]}\ntransformers: {theirs[part]}")
        if round:
            best = [min(seconds, answer["seconds"]) for seconds, answer in zip(best, answers, strict=True)]
    return len(ours["prompt"]), len(ours["tokens"]), [len(ours["tokens"]) / seconds for seconds in best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--transformers", required=True, metavar="INTERPRETER", help="has transformers and torch")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add to each prompt (%(default)s)")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.tokens < 1 or args.rounds < 1:
        parser.error("--tokens and --rounds must be at least 1")

    with tempfile.TemporaryDirectory() as cache:
        workers = {}
        for engine, python in zip(ENGINES, [sys.executable, args.transformers], strict=True):
            command = [python, __file__, "--serve", engine, args.model, str(args.tokens)]
            workers[engine] = Popen(command, env=environment(engine, cache), stdin=PIPE, stdout=PIPE, text=True)
        print(f"{'tokens a second':16}" + "".join(f"{title:>14}" for title in ["prompt + new", *workers, "lead"]))
        leads = []
        for label in PROMPTS:
            given, added, (ours, theirs) = measure(workers, label, args.rounds)
            leads.append(ours / theirs)
            print(f"{label:16}{f'{given} + {added}':>14}{ours:14.1f}{theirs:14.1f}{leads[-1]:14.2f}", flush=True)
        for worker in workers.values():
            worker.communicate()
    print(f"lead: geometric mean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}")
    print("Every token was the same.")


if __name__ == "__main__":
    serve(sys.argv[2], sys.argv[3], int(sys.argv[4])) if sys.argv[1:2] == ["--serve"] else main()
