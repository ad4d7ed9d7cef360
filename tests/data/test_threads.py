"""Work really overlaps, and threads, memory and the process all end when they should."""

import gc
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import tensorbrook as tf

Dataset = tf.data.Dataset
PATIENCE = 20


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "tensorbrook-data"]


def calling(function):
    return lambda n: tf.numpy_function(function, [n], tf.int64)


@pytest.fixture(autouse=True)
def without_the_collector():
    """Dropping an iterator must be enough."""
    if workers():
        gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_prefetch_runs_ahead_by_its_buffer():
    reached = [threading.Event() for _ in range(9)]

    def generate():
        for n, event in enumerate(reached):
            event.set()
            yield n

    iterator = iter(Dataset.from_generator(generate, tf.int32).prefetch(2))
    next(iterator)
    assert reached[2].wait(PATIENCE)
    assert not reached[3].is_set()


@pytest.mark.parametrize(
    "parallel",
    [
        lambda function: Dataset.range(6).map(function, 3),
        lambda function: Dataset.range(6).interleave(lambda n: Dataset.from_tensors(n).map(function), 3, 1, 3),
    ],
)
def test_calls_overlap_and_keep_their_order(parallel):
    barrier = threading.Barrier(3, timeout=PATIENCE)

    def meet(n):
        barrier.wait()
        return n

    assert list(parallel(calling(meet)).as_numpy_iterator()) == list(range(6))
    assert not workers()


def test_a_seeded_map_on_threads_draws_what_it_would_on_one():
    def noisy(n):
        return tf.random.uniform([2], seed=1) + tf.cast(calling(np.negative)(n), tf.float32) * tf.random.normal(
            [], seed=2
        )

    np.testing.assert_array_equal(list(Dataset.range(40).map(noisy, 4)), list(Dataset.range(40).map(noisy)))


def test_an_exception_reaches_the_consumer_in_its_place():
    def fragile(n):
        return {0: n, 1: n, 3: n}[n]

    iterator = Dataset.range(4).map(calling(fragile), 2).prefetch(2).as_numpy_iterator()
    assert [next(iterator), next(iterator)] == [0, 1]
    with pytest.raises(tf.errors.UnknownError, match="KeyError"):
        next(iterator)
    assert list(iterator) == [3]
    assert not workers()


def test_an_abandoned_iterator_leaves_no_thread():
    inner = Dataset.counter().map(calling(np.negative), 2).prefetch(1)
    for _ in Dataset.range(9).interleave(lambda _: inner, 2, 1, 2).prefetch(3):
        assert workers()
        break
    assert not workers()


def test_a_read_that_would_never_end_is_abandoned_too():
    only_the_first = Dataset.counter().map(calling(np.negative)).filter(lambda n: n == 0)
    assert next(only_the_first.prefetch(1).ignore_errors().prefetch(1).as_numpy_iterator()) == 0
    assert not workers()


STUCK = """
import os, signal, threading
import tensorbrook as tf

def generate():
    yield 0
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
iterator = iter(tf.data.Dataset.from_generator(generate, tf.int32).prefetch(1))
try:
    list(iterator)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_stuck_generator_holds_up_neither_ctrl_c_nor_exit():
    result = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, text=True, timeout=120, check=True)
    assert (result.stdout, result.stderr) == ("interrupted\n", "")


def test_memory_stays_flat_over_ten_times_the_data():
    def peak(count):
        dataset = Dataset.range(count).map(lambda n: tf.fill([16], n)).shuffle(1000).batch(64).prefetch(2)
        tracemalloc.start()
        try:
            assert sum(len(batch) for batch in dataset.as_numpy_iterator()) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200_000) < 1.3 * peak(20_000)
