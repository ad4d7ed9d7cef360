"""Sampling classes, and the losses that set each example's true classes against a sample of the others."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensorbrook.core import dtypes
from tensorbrook.core.context import local
from tensorbrook.core.convert import convert
from tensorbrook.core.errors import InvalidArgumentError, NotFoundError
from tensorbrook.core.op import Op
from tensorbrook.core.tensor import Tensor, wrap
from tensorbrook.lib import arrays, creation, indexing, losses
from tensorbrook.lib.layers import embedding_lookup
from tensorbrook.lib.math.casts import cast
from tensorbrook.lib.math.reductions import reduce_any, reduce_sum
from tensorbrook.lib.naming import names_result
from tensorbrook.lib.products import matmul
from tensorbrook.lib.seeds import get_seed, skip_seed, stream_for, stream_of_seeds
from tensorbrook.ops import candidates as ops
from tensorbrook.ops.exponentials import log
from tensorbrook.ops.random import Stream

_LOWEST = float(np.finfo(np.float32).min)


class Candidates(NamedTuple):
    """Sampled classes, and how often each true class and each sampled one is expected to be among them."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class ComputeAccidentalHits(NamedTuple):
    """For each sampled class that is also true: the example, the place in the sample, and a logit that rules it out."""

    indices: Tensor
    ids: Tensor
    weights: Tensor


def _attrs(num_true: Any, num_sampled: Any, unique: Any, range_max: Any) -> dict[str, Any]:
    return {
        "num_true": int(num_true),
        "num_sampled": int(num_sampled),
        "unique": bool(unique),
        "range_max": int(range_max),
    }


def _sample(op: Op, true_classes: Any, seed: Any, name: str | None, attrs: dict[str, Any]) -> Candidates:
    stream = stream_for(seed, op, *attrs.values())
    return Candidates(*op.results(stream, convert(true_classes, dtypes.int64), name=name, **attrs))


def uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: Any = None,
    name: str | None = None,
) -> Candidates:
    """Sample classes below `range_max`, all as likely. `true_classes` has shape [batch, num_true]."""
    return _sample(ops.uniform_candidates, true_classes, seed, name, _attrs(num_true, num_sampled, unique, range_max))


def log_uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: Any = None,
    name: str | None = None,
) -> Candidates:
    """Sample classes by Zipf's law, which suits words that are numbered from the commonest."""
    return _sample(
        ops.log_uniform_candidates, true_classes, seed, name, _attrs(num_true, num_sampled, unique, range_max)
    )


def learned_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: Any = None,
    name: str | None = None,
) -> Candidates:
    """Sample classes by how often they were true in earlier calls."""
    attrs, (key, sequence) = _attrs(num_true, num_sampled, unique, range_max), get_seed(seed)
    kind = (ops.learned_candidates, *attrs.values())
    if key is None and local.context.tracer is None:
        stream: Tensor = wrap(_unseeded_stream(kind))
    else:
        stream = stream_of_seeds(key or 0, sequence or 0, *kind)
    return Candidates(*ops.learned_candidates.results(stream, convert(true_classes, dtypes.int64), name=name, **attrs))


@functools.lru_cache(64)
def _unseeded_stream(kind: tuple[Any, ...]) -> Stream:
    """What a sampler learns is kept with its stream, so eager calls must share one."""
    return Stream(0, 0)


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: Any = None,
    name: str | None = None,
) -> Candidates:
    """Sample classes by given weights: `unigrams`, or the last comma-separated field of each line of `vocab_file`."""
    if bool(vocab_file) == bool(len(unigrams)):
        raise InvalidArgumentError(None, None, "Give either `vocab_file` or `unigrams`")
    attrs = _attrs(num_true, num_sampled, unique, range_max)
    attrs.update(distortion=float(distortion), num_reserved_ids=num_reserved_ids, num_shards=num_shards, shard=shard)
    attrs["unigrams"] = _weights_in(vocab_file) if vocab_file else tuple(np.asarray(unigrams, float).tolist())
    return _sample(ops.fixed_candidates, true_classes, seed, name, attrs)


def _weights_in(path: str) -> tuple[float, ...]:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as lines:
            return tuple(float(line.rpartition(",")[2]) for line in lines if line.strip())
    except FileNotFoundError as error:
        raise NotFoundError(None, None, str(error)) from None
    except ValueError as error:
        raise InvalidArgumentError(None, None, f"Each line of {path} must end with a weight: {error}") from None


def all_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, seed: Any = None, name: str | None = None
) -> Candidates:
    """Each of the `num_sampled` classes once, which makes a sampled loss exact."""
    skip_seed(seed)
    expected = creation.ones_like(_true_classes(true_classes, num_true), dtypes.float32)
    return Candidates(
        creation.range_(num_sampled, dtype=dtypes.int64, name=name), expected, creation.ones([num_sampled])
    )


def _true_classes(classes: Any, num_true: int) -> Tensor:
    return arrays.ensure_shape(cast(classes, dtypes.int64), [None, num_true])


def compute_accidental_hits(
    true_classes: Any, sampled_candidates: Any, num_true: int, seed: Any = None, name: str | None = None
) -> ComputeAccidentalHits:
    """Where unique sampled classes are among an example's true ones."""
    skip_seed(seed)
    hits = indexing.where(_true_classes(true_classes, num_true)[:, :, None] == cast(sampled_candidates, dtypes.int64))
    examples = cast(hits[:, 0], dtypes.int32, name)
    return ComputeAccidentalHits(examples, hits[:, 2], creation.fill(arrays.shape(examples), _LOWEST))


def _logits_and_targets(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Any,
    remove_accidental_hits: bool,
    seed: Any,
) -> tuple[Tensor, Tensor]:
    """Each example's logits for its true classes and then the sample, less the logs of their expected counts."""
    labels, inputs = cast(labels, dtypes.int64), convert(inputs)
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
    sampled, *counts = map(arrays.stop_gradient, sampled_values)
    labels, sampled = arrays.reshape(labels, [-1, num_true]), cast(sampled, dtypes.int64)

    def scores(classes: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
        rows, offsets = (cast(embedding_lookup(table, classes), inputs.dtype) for table in (weights, biases))
        return rows, offsets - cast(log(expected), inputs.dtype)

    (true_rows, true_offsets), (rows, offsets) = map(scores, (labels, sampled), counts)
    true_logits = reduce_sum(inputs[:, None] * true_rows, 2) + true_offsets
    logits = matmul(inputs, rows, transpose_b=True) + offsets
    if remove_accidental_hits:
        skip_seed(None)  # TensorFlow finds them with an op that takes a seed.
        logits = indexing.where(reduce_any(labels[:, :, None] == sampled, 1), float(inputs.dtype.min) / 2, logits)
    targets = [creation.ones_like(true_logits) / num_true, creation.zeros_like(logits)]
    return arrays.concat([true_logits, logits], 1), arrays.concat(targets, 1)


@names_result
def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    name: str | None = "nce_loss",
) -> Tensor:
    """Noise-contrastive estimation: each example's loss in telling its true classes from sampled ones.

    `weights` has a row for each class, `inputs` one for each example, and `labels` has shape [batch, num_true].
    """
    logits, targets = _logits_and_targets(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        num_true,
        sampled_values,
        remove_accidental_hits,
        None,
    )
    return reduce_sum(losses.sigmoid_cross_entropy_with_logits(targets, logits), 1)


@names_result
def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: Any = None,
    name: str | None = "sampled_softmax_loss",
) -> Tensor:
    """Each example's softmax cross-entropy over its true classes and a sample. The operands are `nce_loss`'s."""
    logits, targets = _logits_and_targets(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        num_true,
        sampled_values,
        remove_accidental_hits,
        seed,
    )
    return losses.softmax_cross_entropy_with_logits(targets, logits)
