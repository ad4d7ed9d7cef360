"""The example, on a tiny random model, against NumPy with no cache."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

gpt2 = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gpt2.py"))

WIDTH, HEADS, WORDS, PLACES = 24, 3, 50, 48
CONFIG = {
    "n_embd": WIDTH,
    "n_head": HEADS,
    "n_layer": 2,
    "n_positions": PLACES,
    "layer_norm_epsilon": 1e-5,
    "eos_token_id": WORDS,  # never chosen
}


def random_weights():
    layers = {"ln_f": (WIDTH,)}
    for block in ("h.0", "h.1"):
        layers |= {f"{block}.ln_1": (WIDTH,), f"{block}.ln_2": (WIDTH,)}
        layers |= {f"{block}.attn.c_attn": (WIDTH, 3 * WIDTH), f"{block}.attn.c_proj": (WIDTH, WIDTH)}
        layers |= {f"{block}.mlp.c_fc": (WIDTH, 4 * WIDTH), f"{block}.mlp.c_proj": (4 * WIDTH, WIDTH)}
    rng = np.random.default_rng(0)
    weights = {"wte.weight": rng.normal(size=(WORDS, WIDTH)), "wpe.weight": rng.normal(size=(PLACES, WIDTH))}
    for name, shape in layers.items():
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, 0.4, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[-1])
    return {name: array.astype(np.float32) for name, array in weights.items()}


WEIGHTS = random_weights()


def dense(x, name):
    return x @ WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]


def norm(x, name):
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return x * WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]


def reference(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        x = WEIGHTS["wte.weight"][tokens].astype(np.float64) + WEIGHTS["wpe.weight"][: len(tokens)]
        for block in ("h.0", "h.1"):
            parts = dense(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn").reshape(len(x), 3, HEADS, -1)
            queries, keys, values = parts.transpose(1, 2, 0, 3)
            shares = np.tril(np.exp(queries @ keys.mT / np.sqrt(WIDTH / HEADS)))
            mixed = (shares / shares.sum(-1, keepdims=True)) @ values
            x = x + dense(mixed.transpose(1, 0, 2).reshape(x.shape), f"{block}.attn.c_proj")
            h = dense(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
            x = x + dense(h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))), f"{block}.mlp.c_proj")
        tokens.append(int(np.argmax(WEIGHTS["wte.weight"] @ norm(x[-1], "ln_f"))))
    return tokens[len(prompt) :]


@pytest.fixture(scope="module")
def model():
    return gpt2["GPT2"](CONFIG, dict(WEIGHTS), PLACES)


# The longest comes first, so that the others meet what it left in the cache.
@pytest.mark.parametrize("length", [38, 33, 5, 2, 1])
def test_the_tokens_are_those_of_a_model_with_no_cache(model, length):
    prompt = np.random.default_rng(length).integers(0, WORDS, length).tolist()
    expected = reference(prompt, 10)
    assert len(set(expected)) > 2
    assert list(model.generate(prompt, 10)) == expected
    assert "1 trace\n" in model.step.explain()
    assert "1 native call\n" in model.step.explain()


def test_the_end_of_the_text_stops_it(model, monkeypatch):
    expected = reference([7], 4)
    monkeypatch.setattr(model, "end_of_text", expected[-1])
    assert list(model.generate([7], 20)) == expected[: expected.index(expected[-1]) + 1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on a folder, whose words are w0, w1 and so on."""
    vocabulary = {"type": "WordLevel", "vocab": {f"w{i}": i for i in range(WORDS)}, "unk_token": "w0"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    save_file({f"transformer.{name}": array for name, array in WEIGHTS.items()}, tmp_path / "model.safetensors")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpt2.py", "--model", str(tmp_path), *arguments])
        gpt2["main"]()

    return run


def test_the_command_continues_a_text_and_profiles_it(run, tmp_path, capsys):
    run("w7", "--tokens", "5", "--profile", str(tmp_path))
    text, profile = capsys.readouterr().out.split("\n", 1)
    assert text == " ".join(f"w{token}" for token in [7, *reference([7], 5)])
    assert "gpt2.py:" in profile


@pytest.mark.parametrize(("prompt", "message"), [("", "the prompt is empty"), ("w1 " * 9, "exceed the limit of 48")])
def test_a_bad_prompt_is_refused(run, prompt, message):
    with pytest.raises(SystemExit, match=message):
        run(prompt)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", json.dumps(CONFIG | {"model_type": "bert"}), "only 'gpt2' is supported"),
        ("config.json", json.dumps(CONFIG | {"n_layer": 3}), "has no 'h.2.ln_1.weight'"),
        ("config.json", "{}", "has no 'n_embd'"),
        ("config.json", json.dumps(CONFIG | {"n_head": "3"}), "n_head='3', but it must be an integer"),
        ("config.json", "", "config.json is not JSON"),
        ("model.safetensors", "<html>", "error: .*header"),
    ],
    ids=["another kind", "missing weight", "missing setting", "quoted number", "empty", "damaged weights"],
)
def test_a_bad_model_is_refused(run, tmp_path, file, content, message):
    (tmp_path / file).write_text(content)
    with pytest.raises(SystemExit, match=message):
        run("w1")
