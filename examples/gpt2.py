"""Continue a prompt with GPT-2, always taking the likeliest token.

The weights come from Hugging Face, by name, or from a folder with config.json, tokenizer.json and model.safetensors.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import tensorbrook as tf

MODEL = "distilbert/distilgpt2"
PROMPT_BLOCK = 32  # tokens of the prompt to one pass over the weights
# Settings of config.json that this model has built in.
FIXED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
WHOLE_NUMBERS = ("n_embd", "n_head", "n_layer", "n_positions", "eos_token_id")


class Layer(tf.Module):
    """A weight and a bias, taken from a checkpoint."""

    def __init__(self, weights, name):
        super().__init__()
        self.weight = tf.Variable(tf.cast(weights.pop(f"{name}.weight"), tf.float32))
        self.bias = tf.Variable(tf.cast(weights.pop(f"{name}.bias"), tf.float32))


class Dense(Layer):
    def __call__(self, x):
        return tf.matmul(x, self.weight) + self.bias


class LayerNorm(Layer):
    def __init__(self, weights, name, config):
        super().__init__(weights, name)
        self.epsilon = config["layer_norm_epsilon"]

    def __call__(self, x):
        centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.weight + self.bias


class Attention(tf.Module):
    """Causal self-attention, which remembers the key and value at each position that it has seen."""

    def __init__(self, weights, name, config, capacity):
        super().__init__()
        self.capacity, self.heads, self.size = capacity, config["n_head"], config["n_embd"] // config["n_head"]
        self.split, self.merge = Dense(weights, f"{name}.c_attn"), Dense(weights, f"{name}.c_proj")
        self.keys = tf.Variable(tf.zeros([capacity, self.heads, self.size]), trainable=False)
        self.values = tf.Variable(tf.zeros([capacity, self.heads, self.size]), trainable=False)

    def __call__(self, x, positions):
        queries, keys, values = tf.unstack(tf.reshape(self.split(x), [-1, 3, self.heads, self.size]), axis=1)
        self.keys.scatter_nd_update(positions[:, tf.newaxis], keys)
        self.values.scatter_nd_update(positions[:, tf.newaxis], values)
        scores = tf.einsum("qhd,khd->hqk", queries, self.keys) / math.sqrt(self.size)
        # This also hides whatever an earlier text left in the cache.
        is_visible = tf.range(self.capacity) <= positions[:, tf.newaxis]
        attention = tf.nn.softmax(tf.where(is_visible, scores, -math.inf))
        mixed = tf.einsum("hqk,khd->qhd", attention, self.values)
        return self.merge(tf.reshape(mixed, [-1, self.heads * self.size]))


class Block(tf.Module):
    def __init__(self, weights, name, config, capacity):
        super().__init__()
        self.norms = [LayerNorm(weights, f"{name}.ln_{number}", config) for number in (1, 2)]
        self.attention = Attention(weights, f"{name}.attn", config, capacity)
        self.widen, self.narrow = Dense(weights, f"{name}.mlp.c_fc"), Dense(weights, f"{name}.mlp.c_proj")

    def __call__(self, x, positions):
        x = x + self.attention(self.norms[0](x), positions)
        return x + self.narrow(tf.nn.gelu(self.widen(self.norms[1](x)), approximate=True))


class GPT2(tf.Module):
    """GPT-2 with room for `capacity` tokens. No shape changes as a text grows, so nothing is compiled twice.

    It takes its arrays out of the dict `weights`, so that they are not held in memory twice.
    """

    def __init__(self, config, weights, capacity):
        super().__init__()
        if not 0 < capacity <= config["n_positions"]:
            raise ValueError(f"this model holds from 1 to {config['n_positions']} tokens, not {capacity}")
        self.capacity, self.end_of_text = capacity, config["eos_token_id"]
        self.words = tf.Variable(tf.cast(weights.pop("wte.weight"), tf.float32))
        self.places = tf.Variable(tf.cast(weights.pop("wpe.weight"), tf.float32))
        self.blocks = [Block(weights, f"h.{number}", config, capacity) for number in range(config["n_layer"])]
        self.norm = LayerNorm(weights, "ln_f", config)

    def __call__(self, tokens, positions):
        """The logits of the token after each of these. All earlier positions must be in the cache."""
        x = tf.gather(self.words, tokens) + tf.gather(self.places, positions)
        for block in self.blocks:
            x = block(x, positions)
        return tf.matmul(self.norm(x), self.words, transpose_b=True)

    @tf.function
    def read(self, tokens, positions):
        """Put tokens in the cache. Their logits are unused, so they are never computed."""
        self(tokens, positions)

    @tf.function
    def step(self, token, position):
        """Put one token in the cache, and return the likeliest to follow."""
        return tf.argmax(self(token[tf.newaxis], position[tf.newaxis])[0], output_type=tf.int32)

    def generate(self, prompt, count):
        """Yield up to `count` tokens that follow the list `prompt`, stopping after the end of the text."""
        check_length(prompt, count, self.capacity)
        last = len(prompt) - 1
        for start in range(0, last, PROMPT_BLOCK):
            positions = [min(start + i, last) for i in range(PROMPT_BLOCK)]  # a short block repeats the last token
            self.read(tf.constant([prompt[i] for i in positions]), tf.constant(positions))
        token = tf.constant(prompt[last])
        for position in range(last, last + count):
            token = self.step(token, tf.constant(position))
            yield int(token)
            if int(token) == self.end_of_text:
                break


def check_length(prompt, count, capacity):
    if not prompt:
        raise ValueError("the prompt is empty")
    if len(prompt) + count > capacity:
        raise ValueError(
            f"the prompt is too long: its {len(prompt)} tokens and {count} new ones exceed the limit of {capacity}"
        )


def find(model, file):
    """The path of one of a model's files, which is downloaded unless `model` is a folder."""
    return Path(model, file) if Path(model).is_dir() else Path(hf_hub_download(model, file))


def load_config(model):
    path = find(model, "config.json")
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    for name, value in FIXED.items():
        if config.get(name, value) != value:
            raise ValueError(f"{model} has {name}={config[name]!r}, but only {value!r} is supported")
    for name in WHOLE_NUMBERS:
        if not isinstance(config[name], int):
            raise ValueError(f"{path} has {name}={config[name]!r}, but it must be an integer")
    return config


def load_tokenizer(model):
    return Tokenizer.from_str(find(model, "tokenizer.json").read_text(encoding="utf-8")).compile()


def load_weights(model):
    weights = load_file(find(model, "model.safetensors"))
    return {name.removeprefix("transformer."): array for name, array in weights.items()}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=40, help="the most tokens to add (%(default)s)")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder (%(default)s)")
    parser.add_argument("--profile", metavar="LOGDIR", help="generate again, print each kernel's time and save a trace")
    args = parser.parse_args()
    if args.tokens < 1:
        parser.error("--tokens must be at least 1")
    return args


def main():
    args = parse_arguments()
    try:
        config, tokenizer = load_config(args.model), load_tokenizer(args.model)
        prompt = tokenizer.encode(args.prompt).ids
        check_length(prompt, args.tokens, config["n_positions"])
        model = GPT2(config, load_weights(args.model), len(prompt) + args.tokens)
    except (OSError, ValueError, SafetensorError) as error:
        sys.exit(f"error: {error}")
    except KeyError as error:
        sys.exit(f"error: {args.model} has no {error}, which GPT-2 needs")

    tokens, times = [], [time.perf_counter()]
    for token in model.generate(prompt, args.tokens):
        tokens.append(token)
        times.append(time.perf_counter())
    print(tokenizer.decode(prompt + tokens))
    rate = f", then {(len(tokens) - 1) / (times[-1] - times[1]):.0f} tokens a second" if len(tokens) > 1 else ""
    print(f"\nFirst token after {times[1] - times[0]:.1f} s, compiling included{rate}", file=sys.stderr)

    if args.profile:
        with tf.profiler.experimental.Profile(args.profile):
            list(model.generate(prompt, args.tokens))
        tf.profiler.experimental.print_summary()


if __name__ == "__main__":
    main()
